package pacer

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/internal/seeded"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestALoneWriteDoesNotWait(t *testing.T) {
	var p Pacer
	for i := range 5 {
		now := start.Add(time.Duration(i) * 200 * time.Millisecond)
		if wait := p.Admit(false, now); wait != 0 {
			t.Fatalf("write %d waits %s", i, wait)
		}
		p.Done(now.Add(10 * time.Millisecond))
	}
}

func TestAnUrgentWriteGoesFirstAndThenGetsItsQuiet(t *testing.T) {
	var p Pacer
	p.Admit(false, start)
	p.Done(start)
	inGap := start.Add(burst + time.Millisecond)
	if p.Admit(false, inGap) == 0 || p.Admit(true, inGap) != 0 {
		t.Fatal("only the urgent write may use the gap")
	}
	p.Done(inGap)
	if wait := p.Admit(false, inGap); wait != gap {
		t.Errorf("the next write waits %s, want %s", wait, gap)
	}
}

func TestAWriteThatHangsHoldsNoOthers(t *testing.T) {
	var p Pacer
	p.Admit(false, start)
	if wait := p.Admit(true, start.Add(time.Second)); wait != 0 {
		t.Errorf("waits %s", wait)
	}
}

// istiod pushes after 100 ms without a write.
func TestEveryWriteIsSoonFollowedByQuiet(t *testing.T) {
	type arrival struct {
		After  int
		Urgent bool
	}
	seeded.Check(t, func(t *rapid.T) {
		var p Pacer
		now, runStart, lastWrite := start, start, start
		for _, a := range rapid.SliceOfN(rapid.Custom(func(t *rapid.T) arrival {
			return arrival{rapid.IntRange(1, 90).Draw(t, "after"), rapid.Bool().Draw(t, "urgent")}
		}), 50, 300).Draw(t, "arrivals") {
			now = now.Add(time.Duration(a.After) * time.Millisecond)
			wait := p.Admit(a.Urgent, now)
			if wait > gap {
				t.Fatalf("asked to wait %s", wait)
			}
			if wait > 0 {
				continue
			}
			p.Done(now)
			if now.Sub(lastWrite) > 100*time.Millisecond || lastWrite.Equal(start) {
				runStart = now
			}
			if lastWrite = now; now.Sub(runStart) > urgentBurst {
				t.Fatalf("istiod has had no quiet for %s", now.Sub(runStart))
			}
		}
	})
}
