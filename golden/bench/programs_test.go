//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/joho/godotenv"
	"golang.org/x/sys/unix"

	"github.com/resgen/resgen/golden/support/harness"
	"github.com/resgen/resgen/golden/support/servers"
)

// checkout is resgen's own module. What is built there has the versions that a user gets, and not the peers'.
const checkout = "../.."

// resgen is the name of the generated candidate.
const resgen = "resgen"

const (
	wallTime metric = "wall ms"
	cpuTime  metric = "CPU ms"
	memory   metric = "resident MiB"
)

// build builds a package of a module as the harness builds a project, and keeps the binary so that it is linked once.
func build(b *testing.B, module, pkg string) string {
	path := filepath.Join(must(os.UserCacheDir())(b), "resgen-harness", "bench", filepath.Base(pkg))
	run(b, exec.Command("go", "build", "-C", module, "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg))
	return path
}

func run(b *testing.B, cmd *exec.Cmd) []byte {
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return output
}

// meter returns a function that measures a command from its start to its end.
func meter(b *testing.B) func(command ...string) sample {
	path := build(b, ".", "./meter")
	return func(command ...string) sample {
		var wall, cpu, peak float64
		must(fmt.Sscan(string(run(b, exec.Command(path, command...))), &wall, &cpu, &peak))(b)
		return sample{wallTime: wall / 1e6, cpuTime: cpu / 1e6, memory: peak / 1024}
	}
}

// launcher starts a program, with some of its variables overridden.
type launcher func(harness.Env) *harness.Process

// peer builds a program under peers/. It gets the settings of the generated project that it is compared with.
func peer(b *testing.B, name string, project *harness.Project) launcher {
	path, settings := build(b, ".", "./peers/"+name), harness.Env(must(godotenv.Unmarshal(project.Read(b, "service.env")))(b))
	return func(env harness.Env) *harness.Process {
		return harness.Launch(b, exec.Command(path), settings.With(harness.Loopback(b), env))
	}
}

// serving is like peer, for a program that listens on PORT. Its launcher waits for that.
func serving(b *testing.B, name string, project *harness.Project) launcher {
	launch := peer(b, name, project)
	return func(env harness.Env) *harness.Process {
		p := launch(env)
		p.Await(name+" to listen", func() bool { return servers.Listening("127.0.0.1:"+p.Env["PORT"])(b.Context()) == nil })
		return p
	}
}

// cpuUsed is a running process's user and system time.
func cpuUsed(b *testing.B, p *harness.Process) time.Duration { return must(cpuOf(p.Pid()))(b) }

// cpuOf reads the clock that clock_getcpuclockid(3) would name, since /proc counts in hundredths of a second.
func cpuOf(pid int) (time.Duration, error) {
	const scheduled = 2 // the kernel's CPUCLOCK_SCHED
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &used)
	return time.Duration(used.Nano()), err
}

// cpuByProcess is the CPU time of some processes, by their ids.
type cpuByProcess map[int]time.Duration

// cpuOfDescendants covers every running process that the benchmark started, and those that they started.
func cpuOfDescendants(b *testing.B) cpuByProcess {
	children := map[int][]int{}
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat"))(b) {
		stat, _ := os.ReadFile(path) // empty if the process has ended
		var pid, parent int
		var state string
		if _, err := fmt.Sscan(filepath.Base(filepath.Dir(path))+string(stat[bytes.LastIndexByte(stat, ')')+1:]), &pid, &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	used := cpuByProcess{}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if cpu, err := cpuOf(queue[0]); err == nil {
			used[queue[0]] = cpu
		}
	}
	return used
}

// since leaves out the processes that have ended.
func (c cpuByProcess) since(before cpuByProcess) (total time.Duration) {
	for pid, used := range c {
		total += used - before[pid]
	}
	return total
}

// mebibytes reads a field of a process's memory map, such as Rss.
func mebibytes(b *testing.B, p *harness.Process, field string) (size float64) {
	_, rest, _ := bytes.Cut(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.Pid())))(b), []byte("\n"+field+":"))
	must(fmt.Sscan(string(rest), &size))(b)
	return size / 1024
}

func microsecondsEach(total time.Duration, count int) float64 {
	return total.Seconds() * 1e6 / float64(count)
}
