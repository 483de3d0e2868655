package notify

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func newWebhook(t *testing.T, address, format string) (*Webhook, error) {
	file := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(file, []byte(address+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(file, format)
}

func TestErrorsHideTheURL(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	webhook, err := newWebhook(t, server.URL+"/secret", "slack")
	if err != nil {
		t.Fatal(err)
	}
	_, malformed := newWebhook(t, "hooks/secret", "slack")
	for _, err := range []error{webhook.Post(t.Context(), Event{}), malformed} {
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
