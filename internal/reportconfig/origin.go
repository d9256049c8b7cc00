package reportconfig

// An Origin lists the settings that one config source provides.
type Origin struct {
	Source string
	// Flags contains FLAG=VALUE for each flag that takes its value from the source.
	Flags []string
	// IgnoredSettings and UnmodelledSettings are the names of the source's settings that have no corresponding flag.
	IgnoredSettings, UnmodelledSettings []string
}
