package pcie

import (
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/numa"
)

func FuzzACardIsLeftOutOrGetsARateThatPCIeCanCarry(f *testing.F) {
	f.Add(gen4, "16", "0")
	f.Add("Unknown", "255", "-1")
	f.Add("1e30 GT/s", "16", "1")
	f.Add("1e-30 GT/s", "0.5", "99999")
	f.Add(gen5, "8", "99999")
	f.Fuzz(func(t *testing.T, speed, lanes, zone string) {
		survey, err := Read(buildSysfs(t, 2, []function{{"00:05.0", gpu, speed, lanes, zone}}), []string{"03"})
		if err != nil || len(survey.Bandwidth)+len(survey.LeftOut) != 1 {
			t.Fatalf("got %+v, %v", survey, err)
		}
		const gen1x1, beyondAnyCard = 250e6, 10e12
		for zone, rate := range survey.Bandwidth {
			read, err := numa.BandwidthOf(map[string]string{v1alpha1.AnnotationPCIeDetected: survey.Bandwidth.String()})
			if rate < gen1x1 || rate > beyondAnyCard || err != nil || read.Of(zone) != rate {
				t.Fatalf("found %s, and the scheduler reads %s, %v", survey.Bandwidth, read, err)
			}
		}
	})
}
