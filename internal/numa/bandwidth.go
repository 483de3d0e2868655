package numa

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// everyZone is the key of a rate that names no zone.
const everyZone = -1

// Quantities allow exponents that take minutes to parse.
var plainRate = regexp.MustCompile(`^[0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?$`)

// Bandwidth holds the bytes a second of a node's PCIe links, by NUMA zone number.
type Bandwidth map[int]int64

// BandwidthOf reads a Node's annotations. What an admin declared wins over what usc-topology found.
func BandwidthOf(annotations map[string]string) (Bandwidth, error) {
	for _, key := range []string{v1alpha1.AnnotationPCIeBandwidth, v1alpha1.AnnotationPCIeDetected} {
		if text, ok := annotations[key]; ok {
			bandwidth, valid := parseBandwidth(text)
			if !valid {
				return nil, fmt.Errorf("an annotation %s that is not like 64G or 0=64G,1=32G", key)
			}
			return bandwidth, nil
		}
	}
	return nil, fmt.Errorf("no known PCIe bandwidth (run usc-topology, or set the annotation %s)", v1alpha1.AnnotationPCIeBandwidth)
}

func parseBandwidth(text string) (Bandwidth, bool) {
	bandwidth := Bandwidth{}
	for entry := range strings.SplitSeq(text, ",") {
		zone := everyZone
		if name, rate, named := strings.Cut(entry, "="); named {
			number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(name), "node-"), 10, 16)
			if err != nil {
				return nil, false
			}
			zone, entry = int(number), rate
		}
		rate, valid := parseRate(strings.TrimSpace(entry))
		if _, twice := bandwidth[zone]; twice || !valid {
			return nil, false
		}
		bandwidth[zone] = rate
	}
	return bandwidth, true
}

func parseRate(text string) (int64, bool) {
	if !plainRate.MatchString(text) {
		return 0, false
	}
	rate, err := resource.ParseQuantity(text)
	if err != nil || rate.CmpInt64(1<<60) > 0 {
		return 0, false
	}
	return rate.Value(), true
}

// Of returns a zone's bandwidth. One that isn't given has none.
func (b Bandwidth) Of(zone int) int64 {
	if rate, ok := b[zone]; ok {
		return rate
	}
	return b[everyZone]
}

// String writes the annotation's value.
func (b Bandwidth) String() string {
	var entries []string
	for _, zone := range slices.Sorted(maps.Keys(b)) {
		entry := resource.NewQuantity(b[zone], resource.DecimalSI).String()
		if zone != everyZone {
			entry = strconv.Itoa(zone) + "=" + entry
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, ",")
}
