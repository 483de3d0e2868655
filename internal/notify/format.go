package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Event is a turn in a release that people should hear of: it started, took a step, waits for a
// person, or ended. It is also the body of the json format.
type Event struct {
	Time      time.Time      `json:"time"`
	Namespace string         `json:"namespace"`
	Context   string         `json:"context"`
	Release   string         `json:"release"`
	Version   string         `json:"version,omitempty"`
	Phase     v1alpha1.Phase `json:"phase"`
	Step      int32          `json:"step,omitempty"`
	Reason    string         `json:"reason"`
	Message   string         `json:"message"`
	TraceID   string         `json:"traceId"`
}

// EventOf returns the event for one of a release's notifications.
func EventOf(release *v1alpha1.GrayRelease, n *v1alpha1.Notification, traceID string) Event {
	return Event{
		Time: n.Time.UTC(), Namespace: release.Namespace, Context: release.Spec.Context, Release: release.Name, Version: release.Spec.Candidate.Version,
		Phase: n.Phase, Step: n.Step, Reason: n.Reason, Message: n.Message, TraceID: traceID,
	}
}

var formats = map[string]func(Event) ([]byte, error){
	"json":  func(e Event) ([]byte, error) { return json.Marshal(e) },
	"slack": slack,
}

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// Slack reads mentions and links inside angle brackets even with its markup off.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slack(e Event) ([]byte, error) {
	title := e.Namespace + "/" + e.Release
	if e.Version != "" {
		title += " (" + e.Version + ")"
	}
	state := string(e.Phase)
	if e.Step > 0 {
		state += fmt.Sprintf(" at step %d", e.Step)
	}
	text := fmt.Sprintf("%s: %s\n%s: %s\ntrace-id %s", title, state, e.Reason, e.Message, e.TraceID)
	return json.Marshal(slackMessage{Text: slackEscaper.Replace(text)})
}
