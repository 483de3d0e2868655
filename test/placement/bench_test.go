package placement

import (
	"fmt"
	"testing"

	"github.com/usc-scheduler/usc/test/harness"
)

// BenchmarkCycle is for profiling the scheduling cycle without an API server, on 5,000 nodes.
func BenchmarkCycle(b *testing.B) {
	for name, matching := range map[string]int{"selective": 250, "broad": 2500} {
		b.Run(name, func(b *testing.B) {
			e := newEnv(b, "")
			e.addNodes("pool", matching, harness.Capacity("pods", "10000"), harness.Capacity("cpu", "1000"))
			e.addNodes("other", 5000-matching)
			e.context("{constraints: [{key: group, operator: Equal, value: pool}]}")
			for b.Loop() {
				e.place(1, ownedBy(fmt.Sprint(e.pods%20)))
			}
		})
	}
}
