package remount_test

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/usc-scheduler/usc/internal/remount"
)

func TestEveryNewCertificateIsMountedAtOnce(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		events, file := watch.NewRaceFreeFake(), filepath.Join(dir, corev1.TLSCertKey)
		events.Action(watch.Bookmark, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}})
		var issued atomic.Pointer[string]
		var touches atomic.Int32
		remounter := remount.Certificate{
			Secret: &cache.ListWatch{WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil }},
			Dir:    dir,
			Touch: func(context.Context) error {
				touches.Add(1)
				return os.WriteFile(file, []byte(*issued.Load()), 0o600)
			},
		}
		go func() { _ = remounter.Start(t.Context()) }()

		for i, certificate := range []string{"first", "renewed"} {
			time.Sleep(time.Hour)
			issued.Store(&certificate)
			events.Modify(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{corev1.TLSCertKey: []byte(certificate)}})
			time.Sleep(5 * time.Second)
			if mounted, err := os.ReadFile(file); string(mounted) != certificate || int(touches.Load()) != i+1 {
				t.Fatalf("%q is mounted (%v) after %d touches, want %q after %d", mounted, err, touches.Load(), certificate, i+1)
			}
		}
	})
}
