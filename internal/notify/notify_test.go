package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func newNotifier(t *testing.T, address, format string) (*Notifier, error) {
	file := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(file, []byte(address+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(file, format)
}

func TestEventsAreRetriedInOrderUnlessRefused(t *testing.T) {
	answers, heard := make(chan int, 16), make(chan string, 16)
	for _, code := range []int{503, 429, 200, 400, 500, 500, 500, 500, 500, 204} {
		answers <- code
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		w.WriteHeader(<-answers)
		heard <- event.TraceID
	}))
	defer server.Close()
	n, err := newNotifier(t, server.URL, "json")
	if err != nil {
		t.Fatal(err)
	}
	n.firstWait = time.Millisecond
	for _, trace := range []string{"a", "b", "c", "d"} {
		n.Send(Event{TraceID: trace})
	}
	go func() { _ = n.Start(t.Context()) }()
	got := ""
	for !strings.HasSuffix(got, "d") {
		got += <-heard
	}
	if want := "aaabcccccd"; got != want {
		t.Errorf("the webhook heard %s, not %s", got, want)
	}
}

func TestAStoppingLeaderDeliversWhatWaits(t *testing.T) {
	var heard atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { heard.Add(1) }))
	defer server.Close()
	n, err := newNotifier(t, server.URL, "json")
	if err != nil {
		t.Fatal(err)
	}
	n.Send(Event{})
	n.Send(Event{})
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := n.Start(stopped); err != nil || heard.Load() != 2 {
		t.Errorf("the webhook heard %d of 2 events, %v", heard.Load(), err)
	}
}

func TestSendNeverBlocksAndErrorsHideTheURL(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	n, err := newNotifier(t, server.URL+"/secret", "slack")
	if err != nil {
		t.Fatal(err)
	}
	for range 2 * queueLength {
		n.Send(Event{})
	}
	n.firstWait = time.Millisecond
	_, malformed := newNotifier(t, "hooks/secret", "slack")
	for _, err := range []error{n.deliver(t.Context(), Event{}), malformed} {
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSlackShowsUsersTextAsText(t *testing.T) {
	body, err := slack(Event{
		Namespace: "shop", Release: "pay-1", Version: "v2", Phase: "RolledBack", Step: 2,
		Reason: "GateFailed", Message: `<!channel> & "<http://example.com|*pay*>"`, TraceID: "abc",
	})
	got := slackMessage{Markdown: true, UnfurlLinks: true}
	if err != nil || json.Unmarshal(body, &got) != nil {
		t.Fatalf("%s: %v", body, err)
	}
	want := slackMessage{Text: "shop/pay-1 (v2): RolledBack at step 2\nGateFailed: &lt;!channel&gt; &amp; \"&lt;http://example.com|*pay*&gt;\"\ntrace-id abc"}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
