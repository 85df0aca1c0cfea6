package gomod_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/gomod"
)

const (
	modulePath = "example.com/Acme/pay/v2"
	env        = "github.com/caarlos0/env/v11"
	nats       = "github.com/nats-io/nats.go"
)

func pinned(t *testing.T) *gomod.Table {
	t.Helper()
	table, err := gomod.Pinned()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func edit(t *testing.T, imports []string, mod, sum string) gomod.Result {
	t.Helper()
	result, err := gomod.Edit(modulePath, imports, gomod.Runtime{}, []byte(mod), []byte(sum))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestFreshModule(t *testing.T) {
	table := pinned(t)
	got := edit(t, []string{env}, "", "")
	want := "module " + modulePath + "\n\ngo " + table.Go + "\n\nrequire " + env + " " + table.Versions[env] + "\n"
	if string(got.Mod) != want || len(got.Notes) > 0 {
		t.Errorf("got notes %q and\n%s\nwant\n%s", got.Notes, got.Mod, want)
	}
	wantAll(t, string(got.Sum), env+" "+table.Versions[env]+" h1:", env+" "+table.Versions[env]+"/go.mod h1:")
}

func TestAddingInAnyOrderEqualsAllAtOnce(t *testing.T) {
	all := slices.Sorted(maps.Keys(pinned(t).Packages))
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var got gomod.Result
		for n := random.IntN(3); n <= len(all); n += 1 + random.IntN(5) {
			got = edit(t, all[:n], string(got.Mod), string(got.Sum))
			want := edit(t, all[:n], "", "")
			if string(got.Mod) != string(want.Mod) || string(got.Sum) != string(want.Sum) || len(got.Notes) > 0 {
				t.Fatalf("after adding %v in turn: notes %q, same go.sum %t, go.mod\n%s\nwant\n%s",
					all[:n], got.Notes, string(got.Sum) == string(want.Sum), got.Mod, want.Mod)
			}
		}
	}
}

func TestNoBrokerIsRequiredUnlessImported(t *testing.T) {
	for _, broker := range []string{"nats-io", "rabbitmq", "twmb", "aws", "Azure"} {
		imports := slices.DeleteFunc(slices.Collect(maps.Keys(pinned(t).Packages)), func(path string) bool { return strings.Contains(path, broker) })
		if mod := string(edit(t, imports, "", "").Mod); strings.Contains(mod, "github.com/"+broker) {
			t.Errorf("go.mod names %s:\n%s", broker, mod)
		}
	}
}

func TestUsersModuleSurvives(t *testing.T) {
	table := pinned(t)
	old := "// Payments.\nmodule " + modulePath + "\n\ngo 1.21\n\ntoolchain go1.22.1\n\nrequire (\n" +
		"\t// for the ledger\n\texample.com/ledger v1.2.3 // ask finance first\n" +
		"\t" + env + " v11.999.0\n\t" + nats + " v1.0.0 // old\n)\n\nreplace example.com/ledger => ../ledger\n"
	const ownSum = "example.com/ledger v1.2.3 h1:mine=\n"
	got := edit(t, []string{env, nats}, old, ownSum)
	wantAll(t, string(got.Mod), "// Payments.\n", "go "+table.Go, "// for the ledger\n\texample.com/ledger v1.2.3 // ask finance first",
		env+" v11.999.0", nats+" "+table.Versions[nats]+" // old", "replace example.com/ledger => ../ledger")
	if strings.Contains(string(got.Mod), "toolchain") {
		t.Errorf("a toolchain below the go line stayed:\n%s", got.Mod)
	}
	wantAll(t, string(got.Sum), ownSum)
	wantAll(t, strings.Join(got.Notes, "\n"), "rose from 1.21", nats+" from v1.0.0", "go mod tidy")

	again := edit(t, []string{env, nats}, string(got.Mod), string(got.Sum))
	if string(again.Mod) != string(got.Mod) || string(again.Sum) != string(got.Sum) || len(again.Notes) > 0 {
		t.Errorf("a second edit changed something, with notes %q", again.Notes)
	}
}

func TestNothingToDoKeepsTheBytes(t *testing.T) {
	fresh := edit(t, []string{nats}, "", "")
	mod := strings.ReplaceAll(strings.Replace(string(fresh.Mod), "go "+pinned(t).Go, "go   1.99.0", 1), "\n", "\r\n")
	sum := strings.ReplaceAll(string(fresh.Sum), "\n", "\r\n")
	if got := edit(t, []string{nats}, mod, sum); string(got.Mod) != mod || string(got.Sum) != sum {
		t.Errorf("the files changed:\n%s", got.Mod)
	}
}

func TestConflictInGoSumIsMerged(t *testing.T) {
	fresh := edit(t, []string{env}, "", "")
	first, second, _ := strings.Cut(string(fresh.Sum), "\n")
	got := edit(t, []string{env}, string(fresh.Mod), "<<<<<<< HEAD\n"+second+"=======\n"+first+"\n>>>>>>> my topic\n")
	if string(got.Sum) != string(fresh.Sum) {
		t.Errorf("got\n%s", got.Sum)
	}
}

func TestFilesThatOnlyTheUserCanFix(t *testing.T) {
	for _, test := range []struct{ mod, sum, want string }{
		{"module example.com/other\n", "", "declares the module example.com/other, but the project's is " + modulePath},
		{"module " + modulePath + "\nrequre x v1\n", "", "go.mod:2"},
		{"module " + modulePath + "\n<<<<<<< HEAD\nreplace a.example/b => ../b\n=======\n>>>>>>> b\n", "", "merge conflict"},
		{"", "\njunk\n", "go.sum: line 2"},
	} {
		_, err := gomod.Edit(modulePath, nil, gomod.Runtime{}, []byte(test.mod), []byte(test.sum))
		if _, ok := errors.AsType[*gomod.FileError](err); !ok || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestUnknownImportNamesTheRefreshCommand(t *testing.T) {
	_, err := gomod.Edit(modulePath, []string{env, "example.com/unknown"}, gomod.Runtime{}, nil, nil)
	if err == nil {
		t.Fatal("no error")
	}
	wantAll(t, err.Error(), "example.com/unknown", gomod.RefreshCommand)
}
