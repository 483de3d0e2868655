package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/usc-scheduler/usc/internal/notify"
)

// guardValues are the chart's values for two Services that tests put behind the sandbox's network.
var guardValues = []string{"notifications.url=http://chat.monitoring.svc/hook", "prometheus.url=http://prometheus.monitoring.svc:9090"}

var notifications struct {
	sync.Mutex
	events []notify.Event
}

// serveNotifications takes those of all tests, so that none is retried ahead of the ones that a test waits for.
func serveNotifications() {
	shared.Network.HandleService("monitoring", "chat", 80, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event notify.Event
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil || r.URL.Path != "/hook" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		notifications.Lock()
		defer notifications.Unlock()
		notifications.events = append(notifications.events, event)
	}))
}

func (s *released) notified(release string) []notify.Event {
	notifications.Lock()
	defer notifications.Unlock()
	return slices.DeleteFunc(slices.Clone(notifications.events), func(e notify.Event) bool {
		return e.Namespace != s.Namespace || e.Release != release
	})
}
