package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestItNeedsNoKubernetesClientAndNoCgo(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}}", ".")
		list.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
		imports, err := list.CombinedOutput()
		if err != nil || !strings.Contains(string(imports), "/internal/constraint\n") || !strings.Contains(string(imports), "/internal/units\n") {
			t.Fatalf("%s: %v\n%s", arch, err, imports)
		}
		for _, banned := range []string{"k8s.io/client-go", "controller-runtime", "google.golang.org/grpc", "runtime/cgo"} {
			if strings.Contains(string(imports), banned) {
				t.Errorf("on %s it imports %s", arch, banned)
			}
		}
	}
}
