package site

import (
	"fmt"
	"io"
	"math"
	runtimemetrics "runtime/metrics"
)

// writeGoLatency writes the histogram that the other programs get from Prometheus's client, which is too large for this one.
func writeGoLatency(w io.Writer) {
	const name = "go_sched_latencies_seconds"
	samples := []runtimemetrics.Sample{{Name: "/sched/latencies:seconds"}}
	runtimemetrics.Read(samples)
	latencies := samples[0].Value.Float64Histogram()

	fmt.Fprintf(w, "# TYPE %s histogram\n", name)
	var count uint64
	var sum float64
	next := 0
	for _, bound := range []float64{1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, math.Inf(1)} {
		for ; next < len(latencies.Counts) && latencies.Buckets[next+1] <= bound; next++ {
			count += latencies.Counts[next]
			// The runtime keeps no sum, so each wait counts as its bucket's lower bound.
			sum += float64(latencies.Counts[next]) * max(0, latencies.Buckets[next])
		}
		fmt.Fprintf(w, "%s_bucket{le=\"%g\"} %d\n", name, bound, count)
	}
	fmt.Fprintf(w, "%s_sum %g\n%[1]s_count %[3]d\n", name, sum, count)
}
