package schedulerplugin

import (
	"context"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
)

type fakeState struct {
	fwk.CycleState
	data map[fwk.StateKey]fwk.StateData
}

func (s fakeState) Write(key fwk.StateKey, value fwk.StateData) { s.data[key] = value }

func (s fakeState) Delete(key fwk.StateKey) { delete(s.data, key) }

func (s fakeState) Read(key fwk.StateKey) (fwk.StateData, error) {
	if value, ok := s.data[key]; ok {
		return value, nil
	}
	return nil, fwk.ErrNotFound
}

func TestBindingHoldsASlotUntilItSucceedsOrFails(t *testing.T) {
	p := &Plugin{bindings: make(chan struct{}, 1)}
	joined := func() fakeState { return fakeState{data: map[fwk.StateKey]fwk.StateData{Name: &cycle{}}} }
	impatient, cancel := context.WithCancel(t.Context())
	cancel()

	for outcome, finish := range map[string]func(fwk.CycleState){
		"success": func(state fwk.CycleState) { p.PostBind(t.Context(), state, nil, "") },
		"failure": func(state fwk.CycleState) { p.Unreserve(t.Context(), state, nil, "") },
	} {
		first, second := joined(), joined()
		if !p.Bind(t.Context(), first, nil, "").IsSkip() || !p.Bind(impatient, second, nil, "").IsError() {
			t.Fatal("only the first pod should get the slot")
		}
		if !p.Bind(impatient, fakeState{}, nil, "").IsSkip() {
			t.Error("a pod without a context waited")
		}
		if finish(second); len(p.bindings) != 1 {
			t.Fatal("a pod freed a slot that it didn't hold")
		}
		if finish(first); len(p.bindings) != 0 {
			t.Fatalf("the slot is still held after a %s", outcome)
		}
	}
}
