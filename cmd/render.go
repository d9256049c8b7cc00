package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
)

func newRenderCommand(env environment) *cobra.Command {
	var output command.ReportOutput
	cmd := &cobra.Command{
		Use:   "render REPORT.json...",
		Short: "Show stored reports as a table, Markdown, CSV or HTML",
		Long: `Write a stored report of any kind in another format. All the shards of a sweep are
merged into the report of the complete sweep. The reports of several replays are
shown as a comparison.`,
		Example: `  kvlens render report.json -o report.html
  kvlens render before.json after.json --format markdown
  kvlens render shard-*.json -o sweep.json -o sweep.csv`,
		Args: requireFiles("missing REPORT argument; specify a report file, or - for standard input; " +
			"commands such as simulate write a report with -o FILE.json"),
		RunE: func(_ *cobra.Command, args []string) error { return command.RunRender(env.Env, args, output) },
	}
	addReportFlags(cmd, &output)
	return cmd
}
