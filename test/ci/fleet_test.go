//go:build integration

package ci_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/sample"
)

// queue makes up what the stand-in for ssh gives next: three runs on each of
// 16 hosts, with 2% noise on each GPU. Host 11's GPUs run at a share of the others' rate.
func (c checkout) queue(random *rand.Rand, night int, share float64) {
	c.write("ssh", `#!/bin/sh
file=$(ls queue/$2/* | head -1) && cat "$file" && rm "$file"
`)
	c.shell(0, "rm -rf queue")
	for i := range 3 * 16 {
		host, rates := i/3, make([]float64, 8)
		for gpu := range rates {
			rates[gpu] = 1e5 * (1 + 0.02*random.NormFloat64()) * map[bool]float64{true: share, false: 1}[host == 11]
		}
		sample.Save(c.t, c.dir, fmt.Sprintf("queue/node%02d/%d.json", host, i), sample.Host(host, night, rates...))
	}
}

func TestCheckingHosts(t *testing.T) {
	c, random := newCheckout(t), rand.New(rand.NewPCG(1, 2))
	c.queue(random, 0, 1)
	c.expect(0, "bash ci/check-hosts.sh node{00..15}", "ok: 48 results from 16 hosts")
	c.queue(random, 0, 1)
	c.expect(0, "bash ci/check-hosts.sh node00", "ok")
	c.queue(random, 0, 0.8)
	c.expect(1, "bash ci/check-hosts.sh node{00..15}", "node11 (checked/node11-1.json): expected device.rate>=85%")
	c.queue(random, 0, 1)
	c.expect(2, "bash ci/check-hosts.sh node{00..16}", "checked/node16-1.json: the file is empty")
	c.write("ssh", "#!/bin/sh\nshift 2\n\"$@\" --backend=cpu --duration=50ms\n")
	c.expect(1, "bash ci/check-hosts.sh here", "expected devices==8")
}

func TestGatingAnUpgrade(t *testing.T) {
	c, random := newCheckout(t), rand.New(rand.NewPCG(1, 2))
	c.queue(random, 0, 1)
	c.shell(0, "bash ci/measure.sh baseline node{00..15}")
	c.queue(random, 1, 1)
	c.expect(0, "bash ci/gate-upgrade.sh node{00..15}", "pass: upgraded against baseline")
	c.queue(random, 1, 0.5)
	c.expect(1, "bash ci/gate-upgrade.sh node{01..15}", "node11: rate regressed", "node00 is missing from NEW")
	programs.WantText(t, c.read("upgrade.html"), "<title>fail", "node11")
}

func TestWatchingATrend(t *testing.T) {
	c := newCheckout(t)
	// The stand-in adds flags to the real run, and later gives made-up nights in its place.
	c.write("gpuspin", `#!/bin/bash
real=`+programs.Path(t, "gpuspin")+`
[ "$1" = run ] || exec "$real" "$@"
[ -e tonight.json ] || exec "$real" "$@" --backend=cpu --duration=20ms
cp tonight.json "${@: -1}"
`)
	c.expect(1, "bash ci/nightly.sh first v1", "there is no median")
	c.expect(0, "gpuspin report first --format csv", "label_build", ",v1")
	random := rand.New(rand.NewPCG(1, 2))
	for night := range 20 {
		sample.Save(t, c.dir, fmt.Sprint("nights/", night, ".json"), sample.Host(0, night, 1e5*(1+0.01*random.NormFloat64())))
	}
	sample.Save(t, c.dir, "tonight.json", sample.Host(0, 20, 1e5))
	c.shell(0, "bash ci/nightly.sh nights v1")
	programs.WantText(t, c.read("trend.html"), "<title>ok", "Rate by date")
	slow := sample.Host(0, 20, 88e3)
	slow.Labels = map[string]string{"build": "v2"}
	sample.Save(t, c.dir, "tonight.json", slow)
	c.expect(1, "bash ci/nightly.sh nights v2", "expected rate>=95%")
	programs.WantText(t, c.read("trend.html"), "<title>not ok", "label build none -&gt; v2")
}
