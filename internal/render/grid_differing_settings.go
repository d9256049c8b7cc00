package render

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// maxDifferingValues is the number of distinct values that are listed for one setting.
const maxDifferingValues = 6

// addDifferingSettings lists the settings that differ between configs, excluding the varied flags. configs has the
// parsed config of each run.
func (g Grid) addDifferingSettings(p *page, configs []*document.Node) {
	// addCommonProperties omits the Model property if the GPU counts differ, so the GPU type needs a separate property.
	if gpuNames, gpuCounts := g.listHardware(); len(gpuNames) == 1 && len(gpuCounts) > 1 {
		p.addProperty("GPU", "", gpuNames[0]+" in every run")
	}
	label := "Differs too"
	var partiallySetFlags []string
	for _, setting := range g.FindDifferingSettings(configs) {
		var values []string
		for _, value := range setting.Values {
			if text := formatSettingValue(setting.Flag, value); text != "" && !slices.Contains(values, text) {
				values = append(values, text)
			}
		}
		switch {
		case slices.Contains(setting.Values, nil) && len(values) < 2:
			partiallySetFlags = append(partiallySetFlags, setting.Flag)
			continue
		case len(values) > maxDifferingValues:
			values = append(values[:maxDifferingValues], humanize.FormatInt(len(values)-maxDifferingValues)+" more")
		case len(values) == 0:
			values = []string{"see the config of each run"}
		}
		values[0] = setting.Flag + ": " + values[0]
		p.addProperty(label, ", ", values...)
		label = ""
	}
	if len(partiallySetFlags) > 0 {
		partiallySetFlags[0] = "only in some runs: " + partiallySetFlags[0]
		p.addProperty(label, ", ", partiallySetFlags...)
	}
}

// listHardware returns the distinct GPU types and GPU counts of the runs.
func (g Grid) listHardware() (gpuNames []string, gpuCounts []int) {
	for _, run := range g.Runs {
		if run.Report == nil {
			continue
		}
		for _, replicaPool := range listReplicaPools(run.Report) {
			if hardware := replicaPool.Hardware; hardware != nil {
				gpuNames, gpuCounts = append(gpuNames, hardware.GPU), append(gpuCounts, hardware.TensorParallelSize)
			}
		}
	}
	slices.Sort(gpuNames)
	slices.Sort(gpuCounts)
	return slices.Compact(gpuNames), slices.Compact(gpuCounts)
}

// formatSettingValue formats value, the setting of flagName, with prompt text redacted. For an object it returns the
// "name" field, or "" if that field is missing.
func formatSettingValue(flagName string, value *document.Node) string {
	value = reportconfig.RedactPrompts(flagName, value)
	switch {
	case value == nil, value.HasKind(document.Object) && !value.Field("name").HasKind(document.String):
		return ""
	case value.HasKind(document.Object):
		value = value.Field("name")
	}
	return humanize.TruncateText(value.String(), 60)
}

// addDifferingColumns adds a column config.FLAG for each setting that differs between runs.
func (g Grid) addDifferingColumns(fields *rowwriter.Fields[sweep.Run]) {
	for _, setting := range g.FindDifferingSettings(g.ParseRunConfigs()) {
		textByRunName := map[string]string{}
		for i, run := range g.Runs {
			textByRunName[run.Name] = formatSettingValue(setting.Flag, setting.Values[i])
		}
		fields.Add("config."+setting.Flag, rowwriter.Text, func(r *sweep.Run) rowwriter.Cell {
			return rowwriter.NewTextCell(textByRunName[r.Name]).NullUnless(textByRunName[r.Name] != "")
		})
	}
}
