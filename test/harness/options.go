package harness

import "github.com/usc-scheduler/usc/test/sandbox"

// ShortWaits are the options of a sandbox in dir on which USC's safety waits take a second or two.
func ShortWaits(dir string) sandbox.Options {
	return sandbox.Options{
		Dir: dir,
		Set: []string{"mesh.propagationDelay=2s", "release.drainDelay=1s", "controller.shutdownDelay=0s"},
		// USC's wait must outlast the longest that istiod holds a push back on a busy mesh, by default 10 s.
		Env: map[string][]string{sandbox.Istiod: {"PILOT_DEBOUNCE_MAX=500ms"}},
	}
}
