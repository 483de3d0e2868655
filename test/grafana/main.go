// Command grafana writes the chart's Grafana dashboards into a directory.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: grafana DIRECTORY")
	}
	for _, board := range []*dashboard.DashboardBuilder{overview(), oneContext()} {
		if err := write(os.Args[1], board); err != nil {
			log.Fatal(err)
		}
	}
}

func write(dir string, builder *dashboard.DashboardBuilder) error {
	board, err := builder.Build()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(board, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, *board.Uid+".json"), append(text, '\n'), 0o644)
}
