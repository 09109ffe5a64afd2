package resources

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"portico/internal/problem"
)

// parsed reads fields written as "name=value;name=value".
func parsed(fields string) (Request, error) {
	return Parse(func(name string) string {
		_, rest, _ := strings.Cut(";"+fields, ";"+name+"=")
		value, _, _ := strings.Cut(rest, ";")
		return value
	})
}

func TestParse(t *testing.T) {
	for typed, want := range map[string]Request{
		"memory=512M": {Memory: 512 << 20}, "memory=1.5 GB": {Memory: 1536 << 20}, "memory=4\u00a0GiB": {Memory: 4 << 30},
		"disk=.5t": {Disk: 512 << 30}, "memory_per_cpu= 2g ": {MemoryPerCPU: 2 << 30},
		"time=90m": {Time: 90 * time.Minute}, "time=1.5h": {Time: 90 * time.Minute}, "time=1 hour 30 Mins": {Time: 90 * time.Minute},
		"time=2d": {Time: 48 * time.Hour}, "time=100:00:00": {Time: 100 * time.Hour}, "time=1-12:00:01": {Time: 36*time.Hour + time.Second},
		"time=1-12": {Time: 36 * time.Hour}, "time=0-1:30": {Time: 90 * time.Minute}, "time=1w": {Time: 168 * time.Hour},
		"gpus=0": {GPUs: &GPUs{}}, "gpus=h100_1g.12gb:2": {GPUs: &GPUs{"h100_1g.12gb", 2}},
		"nodes=2;tasks=4;cpus=8;constraint=a&b": {Nodes: 2, Tasks: 4, CPUs: 8, Constraint: "a&b"},
	} {
		if got, err := parsed(typed); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", typed, got, err, want)
		}
	}
}

func TestRefusalsNameTheFieldAndStayShort(t *testing.T) {
	long := strings.Repeat("9", 100_000)
	for typed, code := range map[string]string{
		"memory=4": "ambiguous_size", "memory=1,5G": "bad_size", "memory=0G": "bad_size", "memory=-1G": "bad_size", "memory=17P": "bad_size",
		"time=90": "ambiguous_time", "time=10:00": "ambiguous_time", "time=1:75": "bad_time", "time=1:60:00": "bad_time",
		"time=500ms": "bad_time", "time=1 month": "bad_time", "time=1h30": "bad_time", "time=0s": "bad_time", "time=3651d": "bad_time",
		"cpus=0": "bad_count", "cpus=1.5": "bad_count", "nodes=1000001": "bad_count", "gpus=a100": "bad_gpus",
		"account=a\nb": "bad_name", "account=\xff": "bad_name", "cpus=3;tasks=2": "uneven_cores", "memory_per_cpu=1G;memory=1G": "two_memories",
		"memory=" + long: "ambiguous_size", "time=" + long + "h": "bad_time", "cpus=" + long: "bad_count", "gpus=" + long: "bad_gpus",
	} {
		_, err := parsed(typed)
		if p := problem.From(err); p == nil || p.Code != code || !strings.HasPrefix(typed, p.Field+"=") || len(p.Error()) > 300 {
			t.Errorf("%.40s: got %.400v, want %s", typed, err, code)
		}
	}
}

func TestWording(t *testing.T) {
	_, ambiguous := ParseTime("90:00")
	d := 26*time.Hour + 5*time.Minute
	for _, c := range [][2]string{
		{Size(1023).String(), "1023 B"}, {(1536 * MB).String(), "1.5 GB"}, {(GB - 1).String(), "1 GB"}, {(1023 * MB).String(), "1023 MB"},
		{KB.Flag(), "1M"}, {(1536 * MB).Flag(), "1536M"}, {TB.Flag(), "1024G"},
		{TimeFlag(d), "1d2h5m"}, {ShortTime(d), "1d 2h"}, {LongTime(d), "1 day 2 hours 5 minutes"}, {LongTime(0), "0 seconds"},
		{problem.From(ambiguous).Next, "Write 90:00:00 for hours or 01:30:00 for minutes."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestWith(t *testing.T) {
	for _, c := range [][3]string{
		{"memory=1G;time=1h", "memory_per_cpu=2G", "memory_per_cpu=2G;time=1h"},
		{"gpus=2", "gpus=0", "gpus=0"},
		{"tasks=2;cpus=4", "cpus=3", "cpus=3"},
		{"tasks=2;cpus=4", "tasks=3", "tasks=3"},
	} {
		base, _ := parsed(c[0])
		over, _ := parsed(c[1])
		if want, _ := parsed(c[2]); !reflect.DeepEqual(base.With(over), want) {
			t.Errorf("%s with %s: got %v, want %s", c[0], c[1], base.With(over).Values(), c[2])
		}
	}
}

func throughJSON(t *testing.T, r Request) (back Request) {
	t.Helper()
	data, _ := json.Marshal(r)
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return back
}

func TestRequestsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() Request {
		some := func(n int) int { return random.IntN(2) * random.IntN(n) }
		r := Request{Nodes: some(1e6), Tasks: some(8), Disk: Size(some(1<<30)) * MB, Time: time.Duration(some(3e8)) * time.Second}
		r.CPUs = some(9) * max(r.Tasks, 1)
		if r.Memory = Size(some(1<<20)) * MB; r.Memory == 0 {
			r.MemoryPerCPU, r.Partition, r.GPUs = Size(some(9))*GB, "é \"p\"", &GPUs{"a100", some(9)}
		}
		return r
	}
	for range 1000 {
		a, b := draw(), draw()
		if !reflect.DeepEqual(throughJSON(t, a), a) || !reflect.DeepEqual(Request{}.With(a), a) || !reflect.DeepEqual(a.With(Request{}), a) {
			t.Fatalf("%v changed", a.Values())
		}
		both := throughJSON(t, a.With(b)).Values()
		for name, want := range b.Values() {
			if both[name] != want {
				t.Fatalf("%v with %v is %v", a.Values(), b.Values(), both)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("memory=1.5 GB;time=1h30m;gpus=a100:2")
	f.Add("disk=1k;time=1-2:03:04;tasks=2;cpus=4;account=x")
	f.Fuzz(func(t *testing.T, fields string) {
		if r, err := parsed(fields); err == nil && !reflect.DeepEqual(throughJSON(t, r).Values(), r.Values()) {
			t.Errorf("%v changed", r.Values())
		}
	})
}

func TestParseArray(t *testing.T) {
	for typed, want := range map[string]string{
		"": "[] 0", "0": "[0] 0", "1-3%2": "[1 2 3] 2", "1, 4-9:3": "[1 4 7] 0", "5,1-3,2": "[1 2 3 5] 0", "[1-2]": "[1 2] 0",
		"3-1": "bad_array", "1-5:0": "bad_array", "1,": "bad_array", "-1": "bad_array", "1%-1": "bad_array", "%2": "bad_array",
		"0-4000001": "array_too_large", strings.Repeat("0-999999,", 100_000) + "1": "array_too_large",
	} {
		a, err := ParseArray(typed)
		if got := fmt.Sprint(slices.Collect(a.All()), a.Limit); !problem.Is(err, want) && (err != nil || got != want) {
			t.Errorf("%.40s: got %s, %v; want %s", typed, got, err, want)
		}
	}
}

func TestHasInAnArrayWithManyGaps(t *testing.T) {
	var even []int
	for i := range 200_000 {
		even = append(even, 2*i)
	}
	a := ArrayOf(even...)
	for i := range 400_000 {
		if a.Has(i) != (i%2 == 0) {
			t.Fatalf("Has(%d) is %v", i, a.Has(i))
		}
	}
}

func FuzzArray(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		a, b := random.IntN(40), random.IntN(40)
		f.Add(fmt.Sprintf("%d-%d:%d,%d-%d%%3", a, a+random.IntN(20), 1+random.IntN(5), b, b+random.IntN(5)))
	}
	f.Fuzz(func(t *testing.T, typed string) {
		a, err := ParseArray(typed)
		if err != nil || a.IsZero() || a.Len() > 10_000 {
			return
		}
		all := slices.Collect(a.All())
		back, err := ParseArray(a.String())
		if err != nil || !slices.Equal(slices.Collect(back.All()), all) || back.Limit != a.Limit {
			t.Fatalf("%q came back as %q, %v", a, back, err)
		}
		if !slices.IsSorted(all) || a.Len() != len(all) || a.First() != all[0] || a.Last() != all[len(all)-1] {
			t.Fatalf("%q yields %v", a, all)
		}
		for i := range 70 {
			if a.Has(i) != slices.Contains(all, i) {
				t.Fatalf("%q: Has(%d) is %v", a, i, a.Has(i))
			}
		}
	})
}
