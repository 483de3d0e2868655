package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/usc-scheduler/usc/internal/notify"
	"github.com/usc-scheduler/usc/test/harness"
)

// guardValues are the chart's values for two Services that tests put behind the sandbox's network.
var guardValues = []string{"notifications.url=http://chat.monitoring.svc/hook", "prometheus.url=http://prometheus.monitoring.svc:9090"}

var notifications struct {
	sync.Mutex
	events []notify.Event
	// deafTo is a namespace whose notifications get a 503.
	deafTo string
}

// serveNotifications takes those of all tests.
func serveNotifications() {
	shared.Network.HandleService("monitoring", "chat", 80, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event notify.Event
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil || r.URL.Path != "/hook" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		notifications.Lock()
		defer notifications.Unlock()
		if event.Namespace == notifications.deafTo {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		notifications.events = append(notifications.events, event)
	}))
}

func refuseNotificationsOf(namespace string) {
	notifications.Lock()
	defer notifications.Unlock()
	notifications.deafTo = namespace
}

// waitNotified waits until the webhook has heard of a release's turns, in order, and none is left to send.
func (s *released) waitNotified(release, turns string) {
	s.T.Helper()
	s.Eventually("the webhook hears of every turn", func() error {
		var heard []string
		for _, event := range slices.Compact(s.notified(release)) {
			heard = append(heard, fmt.Sprint(event.Phase, " ", event.Step))
		}
		return errors.Join(harness.Equal(strings.Join(heard, ", "), turns), harness.Equal(len(s.release(release).Status.Unsent), 0))
	})
}

func (s *released) notified(release string) []notify.Event {
	notifications.Lock()
	defer notifications.Unlock()
	return slices.DeleteFunc(slices.Clone(notifications.events), func(e notify.Event) bool {
		return e.Namespace != s.Namespace || e.Release != release
	})
}
