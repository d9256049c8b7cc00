package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// addFlags defines flags on cmd, and registers the shell completion of their values.
func addFlags(cmd *cobra.Command, flags []flagvalue.Flag) {
	flagvalue.DefineFlags(cmd.Flags(), flags)
	for _, flag := range flags {
		choice, _ := flag.Value.(flagvalue.Choice)
		completions, directive := choice.Names, cobra.ShellCompDirectiveNoFileComp
		if pathValue, ok := flag.Value.(interface{ Completions() []string }); ok {
			completions, directive = pathValue.Completions(), cobra.ShellCompDirectiveDefault
		}
		// Registration fails only for a flag that is undefined or already has a completion function.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(completions, directive))
	}
}

// addReportFlags defines --format and -o for a command that outputs a report.
func addReportFlags(cmd *cobra.Command, output *command.ReportOutput) {
	output.Format = render.Table
	formatValue := flagvalue.NewChoice(&output.Format, render.Formats())
	addFlags(cmd, []flagvalue.Flag{
		{Group: outputGroup, Name: "format", Value: formatValue, Usage: formatValue.FormatNames()},
	})
	cmd.Flags().StringArrayVarP(&output.Paths, "output", "o", nil,
		"also write a .json, .html, .md, .csv or .txt `FILE`; repeatable")
	setFlagGroup(cmd, outputGroup, "output")
}

// A singlePathValue is the pflag.Value of an output that has only one path. Set rejects a second path, because the -o
// flag of a report is repeatable and users may expect both files to be written.
type singlePathValue struct{ destination *string }

func (singlePathValue) Type() string     { return "FILE" }
func (v singlePathValue) String() string { return *v.destination }

func (v singlePathValue) Set(path string) error {
	if *v.destination != "" && *v.destination != path {
		return fmt.Errorf("the flag is already set to %s, and accepts only one file; remove one of the two",
			humanize.QuoteInput(*v.destination))
	}
	*v.destination = path
	return nil
}

// addJSONLinesOutputFlag defines -o for a command that outputs JSON Lines.
func addJSONLinesOutputFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().VarP(singlePathValue{path}, "output", "o",
		"write to `FILE` instead of standard output; a .gz or .zst file is compressed")
	setFlagGroup(cmd, outputGroup, "output")
}

// addOutputPathFlag defines the flag flagName, which sets the path of an additional output.
func addOutputPathFlag(cmd *cobra.Command, path *string, flagName, usage string) {
	cmd.Flags().Var(singlePathValue{path}, flagName, usage)
	setFlagGroup(cmd, outputGroup, flagName)
}

const rowFileUsage = "a .jsonl, .csv or .parquet `FILE`, or to - for standard output"

// addRequestsOutFlag defines --requests-out.
func addRequestsOutFlag(cmd *cobra.Command, path *string) {
	addOutputPathFlag(cmd, path, "requests-out", "write one row per request to "+rowFileUsage)
}

// addRowFlags defines --requests-out and --steps-out.
func addRowFlags(cmd *cobra.Command, output *command.RowOutput) {
	addRequestsOutFlag(cmd, &output.RequestsPath)
	addOutputPathFlag(cmd, &output.StepsPath, "steps-out", "write one row per scheduler step to "+rowFileUsage)
}
