package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

var source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func newBoard(uid, title string) *dashboard.DashboardBuilder {
	return dashboard.NewDashboardBuilder(title).Uid(uid).Tags([]string{"usc"}).
		Time("now-1h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("USC").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"usc"}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
}

// choice is a variable that offers the values of the label of its name.
func choice(label, series string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).Datasource(source).
		Query(dashboard.StringOrMap{String: new("label_values(" + series + ", " + label + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

func query(expr, legend string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Expr(expr).LegendFormat(legend)
}

func graph(title, unit string, queries ...*prometheus.DataqueryBuilder) *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().Title(title).Datasource(source).Unit(unit).Min(0).Span(12).Height(8).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, q := range queries {
		panel.WithTarget(q.RefId(string(rune('A' + i))))
	}
	return panel
}

// number shows one current value, in one colour below the threshold and in another from there.
func number(title, unit, expr, below string, threshold float64, from string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Datasource(source).Unit(unit).Span(6).Height(4).
		WithTarget(query(expr, "").Instant().RefId("A")).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
			Steps([]dashboard.Threshold{{Color: below}, {Value: &threshold, Color: from}}))
}

// trouble is a count that should be 0.
func trouble(title, expr string) *stat.PanelBuilder {
	return number(title, "short", expr, "green", 1, "red")
}

// list shows the current series of a query as rows. An empty heading hides their values.
func list(title, heading, unit, expr, whenEmpty string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Datasource(source).Unit(unit).NoValue(whenEmpty).Span(12).Height(8).
		WithTarget(query(expr, "").Instant().Format(prometheus.PromQueryFormatTable).RefId("A")).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: struct {
			Exclude map[string]bool   `json:"excludeByName"`
			Rename  map[string]string `json:"renameByName"`
		}{map[string]bool{"Time": true, "Value": heading == ""}, map[string]string{"Value": heading}}})
}

// toContext links a table's rows to their context's dashboard.
func toContext() []cog.Builder[dashboard.DashboardLink] {
	return []cog.Builder[dashboard.DashboardLink]{dashboard.NewDashboardLinkBuilder("Open this context").
		Url("/d/usc-context?${datasource:queryparam}&var-namespace=${__data.fields.namespace}&var-context=${__data.fields.context}&${__url_time_range}")}
}
