package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// freeMemory is what the runtime may take before it works to stay small.
	freeMemory = 320 << 20
	// leastRoom is the garbage that may gather between collections however small the cluster.
	leastRoom = 48 << 20
)

// boundHeap replaces Go's rule, by which the heap may always double. The heap is mostly the cache: in a small
// cluster that rule collects all through a burst of pods, and in a large one it wastes hundreds of megabytes.
// A fixed limit would instead stall the program in a cluster that outgrows it.
func boundHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	free := freeWithin(os.Getenv("CONTAINER_MEMORY"))
	var last int64
	wait.UntilWithContext(ctx, func(context.Context) {
		if live, overhead := readHeap(); live != last {
			last = live
			debug.SetGCPercent(int(min(400, max(100, 100*leastRoom/live))))
			debug.SetMemoryLimit(max(free, workingLimit(live, overhead)))
		}
	}, 100*time.Millisecond)
}

// freeWithin leaves a quarter of a container's limit, in bytes, for the program's code and for bursts.
func freeWithin(container string) int64 {
	if limit, err := strconv.ParseInt(container, 10, 64); err == nil && limit > 0 {
		return min(freeMemory, limit/4*3)
	}
	return freeMemory
}

// workingLimit always leaves room for garbage. The limit also counts the holes that deleted objects leave
// between others, and the runtime collects without pause if those fill it.
func workingLimit(live, overhead int64) int64 { return max(live*4/3, live*9/8+overhead) }

// readHeap returns the bytes that the last collection found in use, and those that are taken but hold no object.
func readHeap() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return bytes(0), bytes(1) - bytes(2) - bytes(3) - bytes(4)
}
