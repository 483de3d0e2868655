package tracing

import (
	"strconv"
	"strings"
	"time"
)

// Stamp is when a step ran. Kubernetes' own timestamps have only seconds, so a layer puts this in a
// write that it makes anyway.
type Stamp struct{ Start, End time.Time }

// String gives the start and the duration, as in "2026-03-01T10:00:00.123456Z 0.412ms".
func (s Stamp) String() string {
	return s.Start.UTC().Format("2006-01-02T15:04:05.000000Z") + " " + strconv.FormatFloat(s.End.Sub(s.Start).Seconds()*1e3, 'f', 3, 64) + "ms"
}

// ParseStamp reads what String wrote.
func ParseStamp(text string) (Stamp, bool) {
	startText, tookText, _ := strings.Cut(text, " ")
	start, startErr := time.Parse(time.RFC3339Nano, startText)
	took, tookErr := time.ParseDuration(tookText)
	if startErr != nil || tookErr != nil || took < 0 {
		return Stamp{}, false
	}
	return Stamp{start, start.Add(took)}, true
}

// OfAdmission returns the trace of a pod that has no controller, from when its admission began.
func OfAdmission(namespace string, began time.Time) Parent {
	return Derive(namespace, strconv.FormatInt(began.UnixMicro(), 10))
}

// RefusalReporter reports the Events about refused pods. Their action is the traceparent.
const RefusalReporter = "usc-admission"
