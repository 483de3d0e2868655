// Package timer lets a pure function compare times, test its waits, and tell its caller when to ask again.
package timer

import "time"

// Waits tests waits against one instant.
type Waits struct {
	Now time.Time
	// Next is how soon the first of the tested waits ends, or 0 if all are over.
	Next time.Duration
}

// At returns Waits for now, cut to what a MicroTime stores so that stored times compare equal.
func At(now time.Time) Waits { return Waits{Now: now.UTC().Truncate(time.Microsecond)} }

// Over reports whether a wait that began at start has ended.
func (w *Waits) Over(start time.Time, wait time.Duration) bool {
	left := start.Add(wait).Sub(w.Now)
	if left > 0 && (w.Next == 0 || left < w.Next) {
		w.Next = left
	}
	return left <= 0
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
