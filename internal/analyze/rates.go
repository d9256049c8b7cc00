package analyze

// A RateDefinition contains the JSON paths of a rate in the report, and of the rate's numerator and denominator.
type RateDefinition struct {
	Name        string `json:"rate"`
	Numerator   string `json:"numerator"`
	Denominator string `json:"denominator"`
}

const promptTokensPath = "input.prompt_tokens"

var rateDefinitions = []RateDefinition{
	{"blocks.hit_rate", "blocks.reusable", "blocks.full"},
	{"reuse.hit_rate", "reuse.hit_tokens", promptTokensPath},
	{"reuse.within_session_rate", "reuse.within_session_tokens", promptTokensPath},
	{"reuse.across_sessions_rate", "reuse.across_sessions_tokens", promptTokensPath},
	{"reported.hit_rate", "reported.cached_tokens", "reported.prompt_tokens"},
	{"reported.predicted_hit_rate", "reported.predicted_tokens", "reported.prompt_tokens"},
	defineHitRate("curve[]"),
	{"curve[].share_of_ceiling", "curve[].hit_blocks", "blocks.reusable"},
	defineHitRate("capacity_for[]"),
	{"profile.requests_per_s", "input.requests", "profile.duration_s"},
	defineHitRate("studies.optimal[]"),
	defineHitRate("studies.time_to_live[]"),
	defineHitRate("studies.block_sizes[]"),
	{"reuse.engine_hit_rate", "reuse.engine_hit_tokens", promptTokensPath},
}

// defineHitRate returns the definition of the hit rate of each element of the JSON array at arrayPath.
func defineHitRate(arrayPath string) RateDefinition {
	return RateDefinition{arrayPath + ".hit_rate", arrayPath + ".hit_tokens", promptTokensPath}
}
