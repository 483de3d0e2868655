package release

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/notify"
)

func TestNotificationsAreTriedInOrderUntilAcceptedRefusedOrStale(t *testing.T) {
	answers, heard := make(chan int, 8), make(chan string, 8)
	for _, code := range []int{503, 429, 200, 400, 204} {
		answers <- code
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event notify.Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		heard <- event.Reason
		code := <-answers
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "7")
		}
		w.WriteHeader(code)
	}))
	defer server.Close()
	file, scheme := filepath.Join(t.TempDir(), "url"), runtime.NewScheme()
	setupErr := errors.Join(os.WriteFile(file, []byte(server.URL), 0o600), v1alpha1.AddToScheme(scheme))
	webhook, err := notify.New(file, "json")
	if err := errors.Join(setupErr, err); err != nil {
		t.Fatal(err)
	}
	release := &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay-1"}}
	for i, age := range []time.Duration{2 * staleAfter, 3 * time.Second, 2 * time.Second, time.Second} {
		release.Status.Unsent = append(release.Status.Unsent, v1alpha1.Notification{Time: metav1.NewMicroTime(time.Now().Add(-age)), Reason: strconv.Itoa(i)})
	}
	recorder := events.NewFakeRecorder(8)
	n := &Notifier{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(release).WithStatusSubresource(release).Build(), Events: recorder, Webhook: webhook}

	var failures int
	var waited time.Duration
	for range 8 {
		result, err := n.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(release)})
		if waited += result.RequeueAfter; err != nil {
			failures++
		}
	}
	close(heard)
	got := ""
	for reason := range heard {
		got += reason
	}
	if got != "11123" || failures != 1 || waited != 7*time.Second || len(recorder.Events) != 2 {
		t.Errorf("the webhook heard %s, after %d failures and a wait of %s; %d were dropped", got, failures, waited, len(recorder.Events))
	}
}

func TestOnlyTurnsAreQueuedAndTheOldestMakeRoom(t *testing.T) {
	var status v1alpha1.GrayReleaseStatus
	for step := range int32(2 * maxUnsent) {
		for _, stage := range []v1alpha1.Stage{v1alpha1.StageScaling, v1alpha1.StageObserving, v1alpha1.StageObserving} {
			before := status
			status.Step, status.Stage = step, stage
			noteTurn(&before, &status, time.Now())
		}
	}
	if len(status.Unsent) != maxUnsent || status.Unsent[0].Step != maxUnsent {
		t.Errorf("%d wait, from step %d", len(status.Unsent), status.Unsent[0].Step)
	}
}

func TestDeletionWaitsOnlyBrieflyForNotifications(t *testing.T) {
	now := time.Now()
	release := &v1alpha1.GrayRelease{Status: v1alpha1.GrayReleaseStatus{Unsent: []v1alpha1.Notification{{Time: metav1.NewMicroTime(now)}}}}
	kept := sendingFor(release, now)
	release.DeletionTimestamp = new(metav1.NewTime(now))
	if deleted, later := sendingFor(release, now), sendingFor(release, now.Add(time.Minute)); kept != 0 || deleted != lastCall || later != 0 {
		t.Errorf("it waits %s while it stays, %s once deleted, and %s a minute later", kept, deleted, later)
	}
}
