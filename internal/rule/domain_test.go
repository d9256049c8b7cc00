package rule

import (
	"strings"
	"testing"
)

func TestConstantRulesAreRejectedWithACorrection(t *testing.T) {
	for _, test := range []struct{ rule, outcome, correction string }{
		{"delta(cache.hit_rate)<-1", "true", "delta(cache.hit_rate)<-0.01"},
		{"delta(cache.hit_rate)<=-1", "true", "delta(cache.hit_rate)<=-0.01"},
		{"delta(cluster.duplicated_share)<5", "false", "delta(cluster.duplicated_share)<0.05"},
		{"reuse.hit_rate<80", "false", "reuse.hit_rate<0.8"},
		{"curve[0].share_of_ceiling>95", "true", "curve[0].share_of_ceiling>0.95"},
		{"cache.hit_rate<-2", "true", "delta(cache.hit_rate)<-0.02"},
		{"ttft_ms.p99<-5", "true", "delta(ttft_ms.p99)<-5"},
		{"requests.rejected>=0", "false", "requests.rejected>0"},
		{"requests.rejected==0.5", "true", "requests.rejected>0.5"},
		{"delta(ttft_ms.p99)<-100%", "true", "delta(ttft_ms.p99)<-50%"},
		{"delta(ttft_ms.p99)<-101%", "true", "delta(ttft_ms.p99)<-50%"},
		{"overloaded>1", "true", "overloaded==true"},
		{"runs[0].report.cluster.work_imbalance>0.2", "false", "runs[0].report.cluster.work_imbalance>1.2"},
	} {
		err := new(Gate).Set(test.rule)
		if err == nil || !strings.Contains(err.Error(), "never be "+test.outcome) ||
			!strings.HasSuffix(err.Error(), "'"+test.correction+"'?") {
			t.Errorf("%s: got %v, expected \"never be %s\" and the correction %s",
				test.rule, err, test.outcome, test.correction)
		}
	}
}

func TestRulesWithBothOutcomesAreAccepted(t *testing.T) {
	for _, text := range []string{
		"cache.hit_rate<1", "cache.hit_rate<=0", "delta(cache.hit_rate)<-0.99", "delta(cache.hit_rate)>1000%",
		"delta(ttft_ms.p99)<=-100%", "delta(ttft_ms.p99)<-5000", "delta(requests.rejected)<0", "requests.rejected>0.5",
		"observed.unexplained_tokens<-10", "slo[0].headroom<0", "checks[0].error.ttft.p50<-0.2", "config.rate-scale>2",
		"throughput.requests_per_s==1.5", "overloaded!=false", "delta(overloaded)>0", "cluster.work_imbalance!=1",
	} {
		if err := new(Gate).Set(text); err != nil {
			t.Errorf("%s: got %v, expected no error", text, err)
		}
	}
}
