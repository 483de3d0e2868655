// Package pacer spaces route writes so that istiod pushes them. istiod waits for 100 ms of quiet across
// the whole mesh, or else for 10 s, so a steady trickle of writes would hold back every one of them.
package pacer

import (
	"sync"
	"time"
)

const (
	// gap is the quiet between bursts: istiod's 100 ms, and room for its watch to lag.
	gap = 160 * time.Millisecond
	// burst is how long after a burst's first write others may join it.
	burst = 80 * time.Millisecond
	// urgentBurst is the same for urgent writes, which need a gap at some point too.
	urgentBurst = 400 * time.Millisecond
)

// Pacer is a gate for the writes of all contexts. The zero value is ready, and safe for concurrent use.
type Pacer struct {
	mu sync.Mutex
	// opened is when the current burst began, and busy when a write last began or ended.
	opened, busy time.Time
	inFlight     int
	// closed is true once an urgent write waits for the gap.
	closed bool
}

// Admit returns 0 if a write may begin now, and then Done must follow it. Otherwise it returns how
// long to wait before asking again.
func (p *Pacer) Admit(urgent bool, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()

	quietIn := p.busy.Add(gap).Sub(now)
	// A write that hangs is no reason to hold all others.
	if p.inFlight > 0 && now.Sub(p.busy) < 2*gap {
		quietIn = gap
	}
	if quietIn <= 0 {
		p.opened, p.closed = now, false
	}
	age := now.Sub(p.opened)
	if urgent && age > urgentBurst || !urgent && (p.closed || age > burst) {
		return quietIn
	}
	p.closed = p.closed || urgent
	p.busy = now
	p.inFlight++
	return 0
}

// Done ends an admitted write.
func (p *Pacer) Done(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy = now
	p.inFlight--
}
