package explain

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// A longer constraint isn't repeated in a command.
const maxQuotedOperands = 8

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Op returns an operation with a value.
func Op[T any](op, path string, value T) Operation { return Operation{op, path, encode(value)} }

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // API types always encode.
	return text
}

func operands(c v1alpha1.Constraint) []v1alpha1.Text {
	if c.Value != nil {
		return []v1alpha1.Text{*c.Value}
	}
	return slices.Clone(c.Values)
}

// admitting returns the least change of c that lets the values pass too, or nil if only removing it
// does. A nil value is a missing label.
func admitting(c v1alpha1.Constraint, values []*string) *v1alpha1.Constraint {
	if slices.Contains(values, nil) {
		return nil
	}
	list := operands(c)
	for _, value := range values {
		switch c.Operator {
		case v1alpha1.OperatorIn, v1alpha1.OperatorEqual:
			c.Operator, list = v1alpha1.OperatorIn, append(list, v1alpha1.Text(*value))
		case v1alpha1.OperatorMatchRegex:
			list = append(list, v1alpha1.Text(regexp.QuoteMeta(*value)))
		case v1alpha1.OperatorNotIn, v1alpha1.OperatorNotEqual:
			list = slices.DeleteFunc(list, func(listed v1alpha1.Text) bool { return string(listed) == *value })
		case v1alpha1.OperatorGt, v1alpha1.OperatorLt:
			list = boundAdmitting(c.Operator, list, *value)
		default:
			return nil
		}
	}
	if len(list) == 0 {
		return nil
	}
	if c.Value, c.Values = nil, list; c.Operator == v1alpha1.OperatorGt || c.Operator == v1alpha1.OperatorLt {
		c.Value, c.Values = &list[0], nil
	}
	return &c
}

// boundAdmitting returns no bound if the value is no integer, or nothing lies beyond it.
func boundAdmitting(operator v1alpha1.Operator, old []v1alpha1.Text, value string) []v1alpha1.Text {
	number, err := strconv.ParseInt(value, 10, 63)
	if err != nil || len(old) == 0 {
		return nil
	}
	bound, _ := strconv.ParseInt(string(old[0]), 10, 64) // It has compiled.
	if operator == v1alpha1.OperatorGt {
		bound = min(bound, number-1)
	} else {
		bound = max(bound, number+1)
	}
	return []v1alpha1.Text{v1alpha1.Text(strconv.FormatInt(bound, 10))}
}

// patch returns the JSON patch that changes s into wanted, or removes it. It fails if the
// constraint has moved or changed since it was read.
func (s stated) patch(wanted *v1alpha1.Constraint) string {
	path, old := "/spec/constraints/"+strconv.Itoa(s.index), operands(s.Constraint)
	operations := []Operation{Op("test", path, s.Constraint)}
	// An integer may be stored with or without quotes, and so may an empty list be left out.
	ambiguous := len(old) == 0 || slices.ContainsFunc(old, func(operand v1alpha1.Text) bool {
		_, err := strconv.ParseInt(string(operand), 10, 64)
		return err == nil
	})
	if ambiguous || len(old) > maxQuotedOperands {
		operations[0] = Op("test", "/metadata/generation", s.generation)
	}
	switch {
	case wanted == nil:
		operations = append(operations, Operation{Op: "remove", Path: path})
	case len(s.Values) > 0 && len(wanted.Values) > len(s.Values) && wanted.Operator == s.Operator:
		for _, added := range wanted.Values[len(s.Values):] {
			operations = append(operations, Op("add", path+"/values/-", added))
		}
	default:
		operations = append(operations, Op("replace", path, wanted))
	}
	return string(encode(operations))
}
