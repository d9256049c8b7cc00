package command

import (
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment/catalogreport"
	"github.com/kvlens/kvlens/internal/render"
)

// RunCatalog writes a report that lists the models and GPUs.
func RunCatalog(env Env, options config.Catalog, layers config.Layers, output ReportOutput) error {
	env.Files.ProtectInputs(options.Hardware.Files...)
	files, err := output.createFiles(env.Files)
	if err != nil {
		return err
	}
	report := catalogreport.New(options.Hardware.Setup, options.BlockSize)
	report.Warnings = append(report.Warnings, layers.ListWarnings()...)
	output.loggedSources = layers.Sources
	return output.writeAndCommit(env, files, render.Catalog{Report: report})
}
