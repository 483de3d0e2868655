// Package rules turns a context into the bytes that a site stores, and those bytes back into the
// resolved context that the centre's own scheduler would use.
package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// Encoded is a wire.Context as it is sent and stored. It is never changed.
type Encoded []byte

// Version is a hash of the content, name included.
func (e Encoded) Version() uint64 {
	sum := sha256.Sum256(e)
	return binary.BigEndian.Uint64(sum[:])
}

// Decode parses the bytes.
func (e Encoded) Decode() (*wire.Context, error) {
	context := &wire.Context{}
	if err := proto.Unmarshal(e, context); err != nil {
		return nil, fmt.Errorf("decoding a context: %w", err)
	}
	return context, nil
}

// Key returns NAMESPACE/NAME.
func Key(namespace, name string) string { return namespace + "/" + name }

// Encode takes what resolve.Context does. A context that doesn't resolve is sent with the reason.
func Encode(sc *v1alpha1.SchedulingContext, profile *v1alpha1.ComputeProfile, unitMap *v1alpha1.UnitMap, aliases constraint.Aliases) (Encoded, error) {
	context := &wire.Context{Namespace: sc.Namespace, Name: sc.Name, Generation: sc.Generation}
	resolved, err := resolve.Context(sc, profile, unitMap, aliases)
	if err != nil {
		context.Problem = err.Error()
		return proto.Marshal(context)
	}
	for _, c := range slices.Concat(sc.Spec.Constraints, resolved.Profile.Constraints) {
		values := v1alpha1.Strings(c.Values)
		if c.Value != nil {
			values = append(values, string(*c.Value))
		}
		context.Constraints = append(context.Constraints, &wire.Constraint{
			Key: c.Key, Operator: string(c.Operator), Values: values, Scope: string(c.Scope), Preference: c.Preference, Alias: aliases[c.Key],
		})
	}
	if resolved.Units != nil {
		context.UnitMap = encodeUnits(sc.UnitMapName(), resolved.Units)
	}
	return proto.Marshal(context)
}

// Resolve compiles a context. The error says why its pods must wait, which includes a rule that is
// newer than this program.
func Resolve(context *wire.Context) (*resolve.Resolved, error) {
	if context.Problem != "" {
		return nil, errors.New(context.Problem)
	}
	sc, aliases := &v1alpha1.SchedulingContext{}, constraint.Aliases{}
	for _, c := range context.Constraints {
		values := make([]v1alpha1.Text, len(c.Values))
		for i, value := range c.Values {
			values[i] = v1alpha1.Text(value)
		}
		sc.Spec.Constraints = append(sc.Spec.Constraints, v1alpha1.Constraint{
			Key: c.Key, Operator: v1alpha1.Operator(c.Operator), Values: values, Scope: v1alpha1.Scope(c.Scope), Preference: c.Preference,
		})
		aliases[c.Key] = c.Alias
	}
	resolved, err := resolve.Context(sc, nil, nil, aliases)
	if err != nil {
		return nil, err
	}
	resolved.Units, err = Units(context)
	return resolved, err
}
