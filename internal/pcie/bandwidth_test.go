package pcie

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// function is one directory of a sysfs tree. Its path holds bus:slot.function addresses from the root port down.
type function struct{ path, class, speed, lanes, zone string }

const (
	gen3, gen4, gen5 = "8.0 GT/s PCIe", "16.0 GT/s PCIe", "32.0 GT/s PCIe"
	gpu, bridge, nic = "0x030200", "0x060400", "0x020000"
)

func buildSysfs(t *testing.T, zones int, functions []function) string {
	root := t.TempDir()
	bus := filepath.Join(root, "bus/pci/devices")
	err := os.MkdirAll(bus, 0o700)
	for zone := range zones {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, fmt.Sprint("devices/system/node/node", zone)), 0o700))
	}
	for _, f := range functions {
		path, virtual := strings.CutSuffix(f.path, " virtual")
		dir := "devices/pci0000:00/0000:" + strings.ReplaceAll(path, "/", "/0000:")
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, dir), 0o700), os.Symlink("../../../"+dir, filepath.Join(bus, filepath.Base(dir))))
		// Links slow down when idle, which must not count.
		for name, content := range map[string]string{"class": f.class, "max_link_speed": f.speed, "max_link_width": f.lanes, "numa_node": f.zone, "current_link_speed": "2.5 GT/s PCIe"} {
			if content != "" {
				err = errors.Join(err, os.WriteFile(filepath.Join(root, dir, name), []byte(content+"\n"), 0o600))
			}
		}
		if virtual {
			err = errors.Join(err, os.Symlink("..", filepath.Join(root, dir, "physfn")))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestZoneBandwidthFromSysfs(t *testing.T) {
	port := function{"00:01.0", bridge, gen4, "16", "0"}
	for name, c := range map[string]struct {
		zones     int
		functions []function
		want      string
	}{
		"GPUs on their own ports add up, by zone": {2, []function{
			port, {"00:01.0/01:00.0", gpu, gen4, "16", "0"},
			{"00:01.1", bridge, gen4, "16", "0"}, {"00:01.1/02:00.0", gpu, gen4, "16", "0"},
			{"80:01.0", bridge, gen5, "16", "1"}, {"80:01.0/81:00.0", gpu, gen5, "16", "1"},
		}, "0=63015M,1=63015M []"},
		"a switch's uplink counts once": {2, []function{
			port, {"00:01.0/01:00.0", bridge, gen4, "16", "0"},
			{"00:01.0/01:00.0/02:00.0", bridge, gen4, "16", "0"}, {"00:01.0/01:00.0/02:00.0/03:00.0", gpu, gen4, "16", "0"},
			{"00:01.0/01:00.0/02:01.0", bridge, gen4, "16", "0"}, {"00:01.0/01:00.0/02:01.0/04:00.0", gpu, gen4, "16", "0"},
		}, "0=31507M []"},
		"a link has the lesser speed and the lesser width": {1, []function{
			{"00:01.0", bridge, gen3, "16", "0"}, {"00:01.0/01:00.0", gpu, gen4, "8", "0"},
		}, "0=7876M []"},
		"the functions of a card share its link": {1, []function{
			port, {"00:01.0/01:00.0", gpu, gen4, "8", "0"}, {"00:01.0/01:00.1", gpu, gen4, "8", "0"},
		}, "0=15753M []"},
		"an old kernel, and an old link": {1, []function{{"00:05.0", gpu, "5 GT/s", "16", "0"}}, "0=8G []"},
		"no zone on a machine of one":    {1, []function{{"00:05.0", gpu, gen3, "16", "-1"}}, "0=15753M []"},
		"no zone on a machine of two":    {2, []function{{"00:05.0", gpu, gen3, "16", "-1"}}, " [0000:00:05.0]"},
		"no link":                        {2, []function{{"00:05.0", gpu, "Unknown", "255", "0"}}, " [0000:00:05.0]"},
		"other devices don't count": {1, []function{
			{"00:02.0", nic, gen4, "16", "0"}, {"00:03.0", "0x030000", "2.5 GT/s PCIe", "1", "0"}, {"00:04.0 virtual", gpu, gen4, "16", "0"},
		}, " []"},
	} {
		survey, err := Read(buildSysfs(t, c.zones, c.functions), []string{"03", "12"})
		if got := fmt.Sprint(survey.Bandwidth, survey.LeftOut); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestMissingSysfsIsAnError(t *testing.T) {
	if _, err := Read(t.TempDir(), nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
