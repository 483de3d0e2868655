// Package pcie works out each NUMA zone's PCIe bandwidth from sysfs.
//
// It doesn't use prometheus/procfs, which builds only on Linux and gives up on the whole bus over
// one device with an older kernel's "8 GT/s" or a parent that isn't PCI.
package pcie

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// device is a function on the bus. Its path runs from a root port down to itself.
type device struct {
	path []hop
	// zone is -1 if the firmware doesn't say.
	zone int
}

// hop is the most that one function's link can do. What isn't known is 0.
type hop struct {
	address string
	// speed is in gigatransfers a second. The current one is no guide, as idle links slow down.
	speed, lanes float64
}

// readDevices returns the devices whose class starts with one of classes, such as 0302.
func readDevices(sysfs string, classes []string) ([]device, error) {
	bus := filepath.Join(sysfs, "bus", "pci", "devices")
	entries, err := os.ReadDir(bus)
	if err != nil {
		return nil, fmt.Errorf("listing PCI devices: %w", err)
	}
	var devices []device
	for _, entry := range entries {
		dir, err := filepath.EvalSymlinks(filepath.Join(bus, entry.Name()))
		if err != nil {
			continue // It was unplugged just now.
		}
		class := strings.TrimPrefix(read(dir, "class"), "0x")
		_, err = os.Lstat(filepath.Join(dir, "physfn"))
		virtual := err == nil
		if virtual || !slices.ContainsFunc(classes, func(wanted string) bool { return strings.HasPrefix(class, wanted) }) {
			continue
		}
		d := device{path: pathTo(dir), zone: -1}
		if zone, err := strconv.ParseUint(read(dir, "numa_node"), 10, 16); err == nil {
			d.zone = int(zone)
		}
		// A display with one lane is the management controller's console.
		if len(d.path) > 0 && (!strings.HasPrefix(class, "0300") || d.path[len(d.path)-1].lanes > 1) {
			devices = append(devices, d)
		}
	}
	return devices, nil
}

func pathTo(dir string) []hop {
	var path []hop
	for ; pciAddress.MatchString(filepath.Base(dir)); dir = filepath.Dir(dir) {
		// Functions without a link say that they have 63 or 255 lanes.
		path = append(path, hop{address: filepath.Base(dir), speed: number(dir, "max_link_speed", 2.5, 1024), lanes: number(dir, "max_link_width", 1, 32)})
	}
	slices.Reverse(path)
	return path
}

// read returns nothing for an attribute that the device doesn't have.
func read(dir, attribute string) string {
	content, _ := os.ReadFile(filepath.Join(dir, attribute))
	return strings.TrimSpace(string(content))
}

// number reads the start of a text such as "16.0 GT/s PCIe", and makes 0 of "Unknown" and of what no link has.
func number(dir, attribute string, least, most float64) float64 {
	word, _, _ := strings.Cut(read(dir, attribute), " ")
	if value, err := strconv.ParseFloat(word, 64); err == nil && value >= least && value <= most {
		return value
	}
	return 0
}
