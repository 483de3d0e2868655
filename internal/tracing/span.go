package tracing

import (
	"strings"
	"time"
)

// Layer is the part of USC that a span belongs to.
type Layer string

// The layers. LayerCause is what set a decision off, such as an autoscaler or an edit.
const (
	LayerCause     Layer = "cause"
	LayerPlacement Layer = "placement"
	LayerTraffic   Layer = "traffic"
	LayerUnits     Layer = "units"
	LayerRelease   Layer = "release"
)

// Span is one finished step of a decision.
type Span struct {
	// ID and ParentID are 16 hex digits. The root has no ParentID.
	ID       string `json:"id"`
	ParentID string `json:"parentId,omitempty"`
	Name     string `json:"name"`
	Layer    Layer  `json:"layer"`
	// Namespace and Context say whose span it is, and so who may read it. A UnitMap's has neither.
	Namespace string `json:"namespace,omitempty"`
	Context   string `json:"context,omitempty"`
	USCID     string `json:"uscid,omitempty"`
	// Object is what the step acted on, as KIND/NAME.
	Object string    `json:"object,omitempty"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	// Refusal is why the step failed or waits.
	Refusal    string            `json:"refusal,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Trace is one decision's spans, ordered by their start.
type Trace struct {
	ID    string `json:"id"`
	Spans []Span `json:"spans"`
	// Dropped counts the spans past the limits of one trace. They are folded into one span for each
	// step, which has the attributes "folded" and "slowest".
	Dropped int `json:"dropped,omitempty"`
}

// Summary is a trace's line in a list.
type Summary struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Namespace string    `json:"namespace,omitempty"`
	Context   string    `json:"context,omitempty"`
	USCID     string    `json:"uscid,omitempty"`
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
	Spans     int       `json:"spans"`
	Refusals  int       `json:"refusals,omitempty"`
}

// Shorten cuts text to about limit bytes of valid UTF-8.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "")
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
