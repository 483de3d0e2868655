package units

import "github.com/usc-scheduler/usc/api/v1alpha1"

// Wanted returns the table that a map will have once every move is done.
func Wanted(unitMap *v1alpha1.UnitMap) (*Table, error) {
	if unitMap.Spec.Failover != v1alpha1.FailoverAutomatic {
		return wanted(&unitMap.Spec, nil)
	}
	return wanted(&unitMap.Spec, unitMap.Status.Health)
}

// Moving returns who changes place between two tables.
func Moving(from, to *Table) Users {
	users, _ := moving(from, to)
	return users
}

// TakesPods reports whether a node is in a unit that gets new pods.
func (t *Table) TakesPods(nodeLabels map[string]string) bool {
	unit := t.OfNode(nodeLabels)
	return unit != None && t.Units[unit].Share > 0
}
