package command

import (
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/workload/generate"
	"github.com/kvlens/kvlens/trace"
)

// RunGenerate writes a synthetic trace to outputPath, or to standard output if outputPath is empty.
func RunGenerate(env Env, options generate.Options, provenance config.Provenance, outputPath string) error {
	if err := options.Validate(); err != nil {
		return err
	}
	writer, onProgress, err := env.createJSONLinesOutput(outputPath, "generating", outputContent{traceFormat: "native"})
	if err != nil {
		return err
	}
	usage, err := generate.EmitTrace(options, trace.NewWriter(writer).Write, onProgress)
	if err != nil {
		return err
	}
	if err := env.Files.Commit(); err != nil {
		return err
	}
	env.Progress.Close()
	isSet := func(flagName string) bool { return provenance.IsSet(flagName) }
	for _, warning := range usage.ListWarnings(options, isSet) {
		env.PrintWarning(warning)
	}
	return nil
}
