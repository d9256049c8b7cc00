package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/config"
)

// addConfigFlag defines --config, whose files set the other flags before cmd runs. cmd.PreRunE populates the returned
// Layers.
func addConfigFlag(cmd *cobra.Command, env environment) *config.Layers {
	layers := new(config.Layers)
	configPaths := cmd.Flags().StringArray("config", nil, "read flags from a YAML or JSON `FILE`; repeatable")
	setFlagGroup(cmd, settingsGroup, "config")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		env.Files.ProtectInputs(*configPaths...)
		*layers, err = config.ApplyFiles(cmd.Flags(), *configPaths, env.commandLine.vllmNotes)
		if err != nil {
			return err
		}
		env.commandLine.warnings = layers.ListMessages()
		return nil
	}
	return layers
}
