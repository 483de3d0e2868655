package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/usc-scheduler/usc/internal/packing"
)

// traceRow is a node with its GPU model, or a pod with the models that it accepts. None means any.
type traceRow struct {
	packing.Resources
	models []string
}

// readTrace reads DIR's node list, and its pod lists by the name after "pod_list_".
func readTrace(dir string) (nodes []traceRow, lists map[string][]traceRow, err error) {
	nodeFiles, _ := filepath.Glob(filepath.Join(dir, "*node_list*.csv")) // The patterns are well-formed.
	podFiles, _ := filepath.Glob(filepath.Join(dir, "*pod_list_*.csv"))
	if dir == "" || len(nodeFiles) != 1 || len(podFiles) == 0 {
		return nil, nil, fmt.Errorf("TRACE=%q must be a directory with one *node_list*.csv and some *pod_list_NAME.csv", dir)
	}
	if nodes, err = readRows(nodeFiles[0], "gpu", "model"); err != nil {
		return nil, nil, err
	}
	lists = map[string][]traceRow{}
	for _, file := range podFiles {
		_, name, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".csv"), "pod_list_")
		if lists[name], err = readRows(file, "num_gpu", "gpu_spec"); err != nil {
			return nil, nil, err
		}
	}
	return nodes, lists, nil
}

func readRows(path, gpuColumn, modelColumn string) ([]traceRow, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var rows []traceRow
	for line := 1; line < len(records); line++ {
		cell := func(column string) string {
			if i := slices.Index(records[0], column); i >= 0 {
				return records[line][i]
			}
			return ""
		}
		var row traceRow
		for column, into := range map[string]*int64{"cpu_milli": &row.MilliCPU, "memory_mib": &row.Memory, gpuColumn: &row.GPUs} {
			if *into, err = strconv.ParseInt(cell(column), 10, 64); err != nil {
				return nil, fmt.Errorf("%s:%d: column %s: %w", path, line+1, column, err)
			}
		}
		row.Memory <<= 20
		row.models = slices.Compact(slices.Sorted(strings.FieldsFuncSeq(cell(modelColumn), func(r rune) bool { return r == '|' })))
		rows = append(rows, row)
	}
	return rows, nil
}
