package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/rule"
)

func newDiffCommand(env environment) *cobra.Command {
	var gate rule.Gate
	var output command.ReportOutput
	cmd := &cobra.Command{
		Use:   "diff [OLD.json] NEW.json",
		Short: "Show the differences between two reports, and fail on a regression",
		Long: `Compare the input, config and metrics of two stored reports of the same kind.
The exit code is 1 if a --fail-on rule is true or, without rules, if any metric differs. It is also
1 if the count of unfinished requests or skipped lines increased (with one report, if it is not 0),
or if the request count is below half of the old one, unless a rule references that count.

A rule is FIELD OP NUMBER, which tests the new report, or delta(FIELD) OP NUMBER[%], which tests
new minus old. In a comparison or a sweep, a rule applies to each run.`,
		Example: `  kvlens diff main.json branch.json
  kvlens diff main.json branch.json --fail-on 'delta(cache.hit_rate)<-0.01' -o comment.md
  kvlens diff branch.json --fail-on 'ttft_ms.p99>2000'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return fmt.Errorf("expected an old and a new report, or only a new report with --fail-on, "+
					"got %d arguments; commands such as simulate write a report with -o FILE.json", len(args))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return command.RunDiff(env.Env, args, gate.List, output) },
	}
	addFlags(cmd, []flagvalue.Flag{
		{Group: "Gate", Name: "fail-on", Value: &gate, Usage: "exit with code 1 if this rule is true; repeatable"},
	})
	addReportFlags(cmd, &output)
	addConfigFlag(cmd, env)
	return cmd
}
