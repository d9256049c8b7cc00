package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// calibrationValue is the value of --calibration.
type calibrationValue struct{ engine *Engine }

func (calibrationValue) Type() string          { return "FILE" }
func (calibrationValue) Completions() []string { return nil }
func (v calibrationValue) JSON() string        { return flagvalue.EncodeJSON(v.engine.Calibration) }

func (v calibrationValue) String() string {
	if v.engine.Calibration == nil {
		return ""
	}
	return v.engine.Calibration.Setups[0].String()
}

func (v calibrationValue) readObject(fields *document.Fields) {
	calibration := costmodel.ReadCalibration(fields)
	if fields.Err() == nil {
		v.engine.Calibration, v.engine.calibratedServer = &calibration, fields.Lookup("server").CloneChildren()
	}
}

// Set reads the report of kvlens calibrate at path, or clears the calibration if path is flagvalue.None.
func (v calibrationValue) Set(path string) error {
	v.engine.Calibration, v.engine.calibratedServer = nil, nil
	if strings.EqualFold(path, flagvalue.None) {
		return nil
	}
	file, err := document.ReadConfig(path, "the calibration")
	if err != nil {
		return err
	}
	fields := file.Fields()
	if fields.Has("schema") {
		if err := checkSchemaEntry(fields.Lookup("schema")); err != nil {
			return err
		}
	}
	switch {
	case fields.ReadString("kind") != "calibrate":
		return errors.New("the file is not a calibration; create one with 'kvlens calibrate RUN -o calibration.json'")
	case !fields.Has("calibration"):
		return errors.New("the report only checks the default parameters and contains no fit; " +
			"pass 'kvlens calibrate' a run that is not preceded by --check")
	}
	v.readObject(fields.ReadObject("calibration"))
	v.engine.calibratedServer = fields.Lookup("server").CloneChildren()
	v.engine.Hardware.Files = append(v.engine.Hardware.Files, path)
	return fields.Err()
}

func copyCalibration(destination, source *Engine) {
	destination.Calibration, destination.calibratedServer = source.Calibration, source.calibratedServer
}

// A calibrationWithServer is a calibrationValue whose JSON includes the server settings, for a config that contains
// only explicitly set flags.
type calibrationWithServer struct{ calibrationValue }

func (v calibrationWithServer) String() string { return v.JSON() }

func (v calibrationWithServer) JSON() string {
	if v.engine.Calibration == nil {
		return strconv.Quote(flagvalue.None)
	}
	server, provenance, _ := DefaultEngine().WithServer(v.engine.calibratedServer, nil) // Resolve reports the error
	serverJSON := EncodeFlags(provenance.SelectSetFlags(server.ServerFlags()))
	return strings.TrimSuffix(v.calibrationValue.JSON(), "}") + `,"server":` + string(serverJSON) + "}"
}

// WithServer returns a copy of e with a measured server's settings applied to the flags that are unset in provenance.
// The returned Provenance assigns the applied flags to calibrationLayer.
func (e Engine) WithServer(entries []*document.Node, provenance Provenance) (Engine, Provenance, error) {
	flagSet := NewFlagSet(e.ServerFlags())
	flagSet.VisitAll(func(flag *pflag.Flag) { flag.Changed = provenance.IsSet(flag.Name) })
	err := ApplyEntries(flagSet, entries)

	mergedProvenance := provenance.clone()
	mergedProvenance.recordChangedFlags(flagSet, calibrationLayer)
	if !provenance.IsSet(maxNumSeqsFlagName) && e.Replay.MaxNumBatchedTokens > 0 {
		e.Replay.MaxNumSeqs = min(e.Replay.MaxNumSeqs, e.Replay.MaxNumBatchedTokens)
	}
	return e, mergedProvenance, err
}

// applyCalibrationLayer applies the settings of the calibration's server to the unset flags. The server's block pool
// size is converted for the hardware of e. MaxNumBatchedTokens and MaxNumSeqs are derived again if they equal the
// defaults of the server's GPU.
func (e *Engine) applyCalibrationLayer(provenance Provenance) (mergedProvenance Provenance, err error) {
	if e.Calibration == nil {
		return provenance, nil
	}
	server, _, err := DefaultEngine().WithServer(e.calibratedServer, nil)
	if err != nil {
		return nil, fmt.Errorf("--calibration: server: %w", err)
	}
	*e, mergedProvenance, _ = e.WithServer(e.calibratedServer, provenance) // the first WithServer call validated them
	setup, serverConfig := &server.Hardware.Setup, &server.Replay
	if setup.Model.Name == "" || setup.GPU.Name == "" || setup.TensorParallelSize == 0 {
		return mergedProvenance, nil // the measured runs had several setups
	}
	tokenBudget, maxNumSeqs := setup.DefaultBatchLimits()
	if !provenance.IsSet(tokenBudgetFlagName) && serverConfig.MaxNumBatchedTokens == tokenBudget {
		e.Replay.MaxNumBatchedTokens = 0
	}
	hasDefaultMaxNumSeqs := serverConfig.MaxNumSeqs == min(maxNumSeqs, serverConfig.MaxNumBatchedTokens)
	if !provenance.IsSet(maxNumSeqsFlagName) && hasDefaultMaxNumSeqs {
		e.Replay.MaxNumSeqs = 0
	}
	if provenance.findBlockPoolSizeFlag() == "" && serverConfig.NumGPUBlocks > 0 {
		e.blockPoolTokens, e.measurementSetup = serverConfig.NumGPUBlocks*serverConfig.BlockSize, setup
		mergedProvenance[kvCacheTokensFlagName] = mergedProvenance[blockCountFlagName]
		delete(mergedProvenance, blockCountFlagName)
		e.Replay.NumGPUBlocks = 0
	}
	return mergedProvenance, nil
}
