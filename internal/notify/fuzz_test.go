package notify

import (
	"encoding/json"
	"errors"
	"html"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAMessageStaysTextInSlack(f *testing.F) {
	f.Add("<!channel> &lt; <https://example.com|pay>")
	f.Add(`","mrkdwn":true,"x":"`)
	f.Fuzz(func(t *testing.T, message string) {
		body, err := slack(Event{Version: message, Message: message})
		var sent slackMessage
		if err := errors.Join(err, json.Unmarshal(body, &sent)); err != nil || sent.Markdown || strings.ContainsAny(sent.Text, "<>") {
			t.Fatalf("sent %s, %v", body, err)
		}
		if utf8.ValidString(message) && !strings.Contains(html.UnescapeString(sent.Text), message) {
			t.Fatalf("%q shows as %q", message, sent.Text)
		}
	})
}
