package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
)

func TestHeapKeepsRoomWhenDeletionsLeaveItFullOfHoles(t *testing.T) {
	objects := make([]*[512]byte, 1<<17)
	for i := range objects {
		objects[i] = new([512]byte)
	}
	for i := 0; i < len(objects); i += 2 {
		objects[i] = nil
	}
	runtime.GC()
	live, overhead := readHeap()
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(workingLimit(live, overhead)))

	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(goal)
	if room := int64(goal[0].Value.Uint64()) - live; room < live/50 {
		t.Errorf("with %d bytes live, the next collection is due after %d more", live, room)
	}
	runtime.KeepAlive(objects)
}

func TestGarbageStaysWithinTheContainersLimit(t *testing.T) {
	for container, want := range map[string]int64{"134217728": 96 << 20, "68719476736": freeMemory, "0": freeMemory, "": freeMemory} {
		if got := freeWithin(container); got != want {
			t.Errorf("a limit of %q leaves %d bytes free, want %d", container, got, want)
		}
	}
}
