package workload

import (
	"sync"
	"time"
)

const windowSeconds = 3

// CPUWindow is the span over which CPU use is averaged.
const CPUWindow = windowSeconds * time.Second

// cpuMeter keeps the CPU time of the current second and of the whole seconds before it.
type cpuMeter struct {
	mu    sync.Mutex
	slots [windowSeconds + 1]struct {
		second int64
		used   time.Duration
	}
}

func (m *cpuMeter) charge(now time.Time, used time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slot := &m.slots[now.Unix()%int64(len(m.slots))]
	if slot.second < now.Unix() {
		slot.second, slot.used = now.Unix(), 0
	}
	slot.used += used
}

func (m *cpuMeter) cores(now time.Time) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	var used time.Duration
	for _, slot := range m.slots {
		if age := now.Unix() - slot.second; age >= 1 && age <= windowSeconds {
			used += slot.used
		}
	}
	return used.Seconds() / windowSeconds
}
