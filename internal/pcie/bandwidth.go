package pcie

import (
	"cmp"
	"math"
	"path/filepath"
	"strings"

	"github.com/usc-scheduler/usc/internal/numa"
)

// Survey is what a machine's sysfs says.
type Survey struct {
	// Bandwidth is the bytes a second that each zone's devices can move in one direction at once.
	Bandwidth numa.Bandwidth
	// LeftOut holds the addresses of devices whose zone or link is unknown.
	LeftOut []string
}

// Read surveys the devices of some PCI classes, such as 0302, in the sysfs that is mounted at a path.
func Read(sysfs string, classes []string) (Survey, error) {
	devices, err := readDevices(sysfs, classes)
	if err != nil {
		return Survey{}, err
	}
	zoneDirs, _ := filepath.Glob(filepath.Join(sysfs, "devices", "system", "node", "node[0-9]*")) // The pattern is valid.
	survey, paths := Survey{Bandwidth: numa.Bandwidth{}}, map[int][][]hop{}
	for _, d := range devices {
		if d.zone < 0 && len(zoneDirs) <= 1 {
			d.zone = 0
		}
		if d.zone < 0 || math.IsInf(flow([][]hop{d.path}, 0), 1) {
			survey.LeftOut = append(survey.LeftOut, d.path[len(d.path)-1].address)
		} else {
			paths[d.zone] = append(paths[d.zone], d.path)
		}
	}
	for zone, inZone := range paths {
		const megabyte = 1_000_000
		survey.Bandwidth[zone] = int64(flow(inZone, 0)) / megabyte * megabyte
	}
	return survey, nil
}

// flow returns what paths that agree above depth can carry from there down. Each link caps what is
// behind it, so a shared uplink counts once.
func flow(paths [][]hop, depth int) (total float64) {
	bySlot := map[string][][]hop{}
	for _, path := range paths {
		if depth == len(path) {
			return math.Inf(1)
		}
		// Ports and what is plugged into them alternate, and all functions of the latter share its link.
		slot := path[depth].address
		if depth%2 == 1 {
			slot, _, _ = strings.Cut(slot, ".")
		}
		bySlot[slot] = append(bySlot[slot], path)
	}
	for _, behind := range bySlot {
		link := behind[0][depth]
		if depth%2 == 1 {
			link = link.meeting(behind[0][depth-1])
		}
		total += min(link.rate(), flow(behind, depth+1))
	}
	return total
}

// meeting returns the link that two ends agree on.
func (h hop) meeting(port hop) hop {
	least := func(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return hop{speed: least(h.speed, port.speed), lanes: least(h.lanes, port.lanes)}
}

// rate returns a link's bytes a second after line coding. An unknown link limits nothing.
func (h hop) rate() float64 {
	coding := 242.0 / 256
	switch {
	case h.speed == 0 || h.lanes == 0:
		return math.Inf(1)
	case h.speed < 8:
		coding = 8.0 / 10
	case h.speed < 64:
		coding = 128.0 / 130
	}
	return h.speed * 1e9 * h.lanes * coding / 8
}
