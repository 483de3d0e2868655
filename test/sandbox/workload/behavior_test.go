package workload

import (
	"strings"
	"testing"
	"time"
)

func TestBadAnnotationsAreNamed(t *testing.T) {
	for key, values := range map[string][]string{
		ReadyAnnotation:     {"", "no"},
		ErrorRateAnnotation: {"30%", "1.1", "-0.1", "NaN"},
		LatencyAnnotation:   {"200", "-1s"},
		RestartsAnnotation:  {"-1", "1.5"},
	} {
		for _, value := range values {
			if _, err := ParseBehavior(map[string]string{key: value}); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%s: %q gave the error %v", key, value, err)
			}
		}
	}
}

func TestCPUFollowsTheLastWholeSeconds(t *testing.T) {
	var meter cpuMeter
	start := time.Unix(1000, 0)
	for second := range 5 {
		meter.charge(start.Add(time.Duration(second)*time.Second), 1500*time.Millisecond)
	}
	for after, want := range map[int64]float64{4: 1.5, 5: 1.5, 6: 1, 7: 0.5, 8: 0} {
		if got := meter.cores(time.Unix(start.Unix()+after, 0)); got != want {
			t.Errorf("after %d s: %v cores, want %v", after, got, want)
		}
	}
}
