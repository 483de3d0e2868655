package units

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Every listed key lengthens the routes of every service of the map.
const maxListedKeys = 256

var listableKey = regexp.MustCompile(`^[!#-+\--:<-~]{1,128}$`)

// Validate returns everything that is wrong with a spec.
func Validate(spec *v1alpha1.UnitMapSpec) field.ErrorList {
	_, errs := homes(spec)
	return errs
}

// homes returns the table that the spec gives before any drain.
func homes(spec *v1alpha1.UnitMapSpec) (*Table, field.ErrorList) {
	t := newTable(spec.Key)
	for _, unit := range spec.Units {
		t.Units = append(t.Units, Unit{Name: unit.Name, Location: unit.Location, Weight: unit.Weight, DrainPercent: unit.DrainPercent})
	}
	path := field.NewPath("spec")
	var errs field.ErrorList
	if t.Default = t.named(spec.DefaultUnit); spec.DefaultUnit != "" && t.Default == None {
		errs = append(errs, field.Invalid(path.Child("defaultUnit"), spec.DefaultUnit, "no unit has this name"))
	}
	for i := range spec.Units {
		unitPath := path.Child("units").Index(i)
		errs = slices.Concat(errs, t.checkLocation(i, unitPath), t.assign(i, spec.Units[i].Users, unitPath))
	}
	for i := range spec.Units {
		errs = append(errs, t.checkDrain(spec, i, path.Child("units").Index(i))...)
	}
	return t, append(errs, t.checkWhole(path.Child("units"))...)
}

func (t *Table) checkLocation(i int, path *field.Path) field.ErrorList {
	unit := t.Units[i]
	for name, value := range map[string]string{"region": unit.Region, "zone": unit.Zone} {
		if causes := validation.IsValidLabelValue(value); len(causes) > 0 {
			return field.ErrorList{field.Invalid(path.Child(name), value, causes[0])}
		}
	}
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	for _, other := range t.Units[:i] {
		if !differ(unit.Region, other.Region) && !differ(unit.Zone, other.Zone) {
			return field.ErrorList{field.Invalid(path, unit.Name,
				fmt.Sprintf("a node could be in both this unit and %q; give them different regions, or different zones", other.Name))}
		}
	}
	return nil
}

func (t *Table) assign(unit int, users v1alpha1.Users, path *field.Path) field.ErrorList {
	if t.Key == nil {
		if len(users.Buckets)+len(users.Keys) > 0 {
			return field.ErrorList{field.Forbidden(path, "buckets and keys need spec.key, which says where a request carries its key")}
		}
		return nil
	}
	var errs field.ErrorList
	for i, text := range v1alpha1.Strings(users.Buckets) {
		if err := t.assignRange(unit, text); err != nil {
			errs = append(errs, field.Invalid(path.Child("buckets").Index(i), text, err.Error()))
		}
	}
	for i, key := range v1alpha1.Strings(users.Keys) {
		keyPath := path.Child("keys").Index(i)
		if !listableKey.MatchString(key) {
			errs = append(errs, field.Invalid(keyPath, key, "a key has 1 to 128 visible ASCII characters, and no quote, comma or semicolon"))
		} else if owner, ok := t.Listed[t.Space.Fold(key)]; ok && owner != unit {
			errs = append(errs, field.Invalid(keyPath, key, fmt.Sprintf("unit %q lists this key too", t.Units[owner].Name)))
		}
		t.Listed[t.Space.Fold(key)] = unit
	}
	return errs
}

func (t *Table) assignRange(unit int, text string) error {
	buckets, err := t.Space.ParseRange(text)
	for _, bucket := range buckets {
		if owner := t.Owners[bucket]; owner != None && owner != unit && err == nil {
			err = fmt.Errorf("overlaps unit %q at bucket %s", t.Units[owner].Name, t.Space.Name(bucket))
		}
		t.Owners[bucket] = unit
	}
	return err
}

func (t *Table) checkDrain(spec *v1alpha1.UnitMapSpec, i int, path *field.Path) field.ErrorList {
	unit, targetPath := spec.Units[i], path.Child("failoverTo")
	target := t.named(unit.FailoverTo)
	switch {
	case unit.FailoverTo == "" && t.Serves(i) && (unit.DrainPercent > 0 || spec.Failover == v1alpha1.FailoverAutomatic):
		return field.ErrorList{field.Required(targetPath, "a drain or an automatic failover needs a unit to take this one's users")}
	case unit.FailoverTo == "":
		return nil
	case target == None || target == i:
		return field.ErrorList{field.Invalid(targetPath, unit.FailoverTo, "must name another unit")}
	case unit.DrainPercent > 0 && t.Units[target].DrainPercent > 0:
		return field.ErrorList{field.Invalid(path.Child("drainPercent"), unit.DrainPercent,
			fmt.Sprintf("its users would go to %q, which is being drained itself", unit.FailoverTo))}
	}
	return nil
}

func (t *Table) checkWhole(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if gap := t.bucketsOf(None); len(gap) > 0 {
		errs = append(errs, field.Required(path, "no unit owns the buckets "+strings.Join(t.Space.Ranges(gap), ", ")))
	}
	if len(t.Listed) > maxListedKeys {
		errs = append(errs, field.Forbidden(path, fmt.Sprintf("%d keys are listed, and the limit is %d", len(t.Listed), maxListedKeys)))
	}
	for i, unit := range t.Units {
		if (unit.Weight == nil) != (t.Units[0].Weight == nil) {
			return append(errs, field.Forbidden(path.Index(i).Child("weight"), "give a weight to every unit or to none"))
		}
	}
	if !slices.ContainsFunc(t.Units, func(unit Unit) bool { return unit.openWeight() > 0 }) {
		errs = append(errs, field.Forbidden(path, "every unit is fully drained or has weight 0, so requests would have nowhere to go"))
	}
	return errs
}

func (t *Table) bucketsOf(unit int) []int {
	var buckets []int
	for bucket, owner := range t.Owners {
		if owner == unit {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}
