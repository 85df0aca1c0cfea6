package dev

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/resgen/resgen/templates/base/envconfig"
)

// readLayers merges service.env, .env and the process's environment. Later ones win, but a blank value overrides nothing.
func readLayers(dir string, environment map[string]string) (map[string]string, error) {
	shared, err := ReadEnvFile(filepath.Join(dir, sharedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s here; run this from the project's top folder, or restore the file with `resgen sync`", sharedFile)
	}
	local, localErr := ReadEnvFile(filepath.Join(dir, localFile))
	if err = cmp.Or(err, localErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Local defaults: there is no load balancer to wait for at shutdown, and debug logs show what happened to each message.
	environ, development := map[string]string{}, map[string]string{"DRAIN_DELAY": "0s", "LOG_LEVEL": "debug"}
	for _, layer := range []map[string]string{shared, development, local, environment} {
		for name, value := range layer {
			if strings.TrimSpace(value) != "" {
				environ[name] = value
			}
		}
	}
	return environ, nil
}

// ReadEnvFile returns the variables of an env file. A syntax error gives the line number, and never quotes a value.
func ReadEnvFile(path string) (map[string]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(strings.TrimPrefix(string(data), "\ufeff") + "\n"))
	values, problem := parseEnv(lines)
	if problem == nil {
		return values, nil
	}
	// godotenv reports no line number, so drop lines from the end until the rest parses. The last line dropped is the invalid one.
	for err = problem; err != nil; _, err = parseEnv(lines) {
		problem, lines = err, lines[:len(lines)-1]
	}
	return nil, fmt.Errorf("%s:%d: %w", path, len(lines)+1, problem)
}

// reference matches $NAME and ${NAME}, which godotenv replaces with the variable's value outside single quotes.
var reference = regexp.MustCompile(`\$\{?[A-Z0-9_]+\}?`)

// parseEnv refuses a reference to a variable that isn't set above it. godotenv would drop that part of the value.
func parseEnv(lines []string) (map[string]string, error) {
	text := strings.Join(lines, "")
	values, err := godotenv.Unmarshal(text)
	if err != nil { // godotenv's error quotes the rest of the file, secrets included
		return nil, errors.New("can't be read; write NAME=value, close any quote, and save the file as UTF-8")
	}
	unexpanded, _ := godotenv.Unmarshal(strings.ReplaceAll(text, "$", "$\x00")) // a NUL after each $ prevents expansion
	for name, typed := range unexpanded {
		typed = strings.ReplaceAll(typed, "\x00", "")
		expanded := reference.ReplaceAllStringFunc(typed, func(match string) string {
			if value, isSet := values[strings.Trim(match, "${}")]; isSet {
				return value
			}
			return match
		})
		if values[name] != typed && values[name] != expanded {
			return nil, fmt.Errorf("the $ in %s names a variable that isn't set above it; to keep the $, put the value in single quotes", name)
		}
	}
	return values, nil
}

// saveValue appends a value to an env file, where it overrides any earlier line. The rest of the file is untouched.
func saveValue(path, name, value string) error {
	quoted, _ := godotenv.Marshal(map[string]string{name: value}) // it returns no error
	// godotenv can't parse everything that it writes, so use the simplest quoting that parses back to the same value.
	candidates := []string{name + "=" + value, name + "='" + value + "'", quoted}
	chosen := slices.IndexFunc(candidates, func(line string) bool {
		read, err := parseEnv([]string{line, "\n"})
		return err == nil && read[name] == value
	})
	if chosen < 0 {
		return errors.New("an env file can't hold its mix of quotes and backslashes")
	}

	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	existing, readErr := io.ReadAll(file)
	newline := "\n"
	if strings.Contains(string(existing), "\r\n") {
		newline = "\r\n"
	}
	if len(existing) > 0 && !strings.HasSuffix(string(existing), "\n") {
		candidates[chosen] = newline + candidates[chosen]
	}
	_, err = file.WriteString(candidates[chosen] + newline)
	return errors.Join(readErr, err, file.Close())
}

var errCancelled = errors.New("\ncancelled; the answers so far are in " + localFile)

// askForMissing prompts for the required variables that are blank and that no fake will supply, and saves the answers in .env.
func (s *session) askForMissing(environ map[string]string) error {
	missing := s.missing(environ)
	if len(missing) == 0 {
		return nil
	} else if s.terminal == nil {
		var list strings.Builder
		for _, v := range missing {
			list.WriteString(strings.TrimRight(fmt.Sprintf("\n  %s: %s. %s", v.Name, v.Describe(), v.Help), " "))
		}
		return fmt.Errorf("these have no value yet; set them in %s, or run this at a terminal to be asked:%s", localFile, &list)
	}

	s.printf("Some settings have no value yet. Your answers are kept in %s.\n", localFile)
	answers := bufio.NewScanner(s.terminal)
	for ; len(missing) > 0; missing = s.missing(environ) { // an answer can make others required: max-retries needs backoff settings
		v := missing[0]
		s.printf("\n%s\n", strings.TrimSpace(v.Name+"  "+v.Help))
		value, err := s.ask(answers, v, environ)
		if err != nil {
			return err
		}
		environ[v.Name] = value
		if err := saveValue(filepath.Join(s.dir, localFile), v.Name, value); err != nil {
			s.printf("  This run will use it, but it couldn't be kept in %s: %v\n", localFile, err)
		}
	}
	s.printf("\n")
	return nil
}

func (s *session) missing(environ map[string]string) []envconfig.Variable {
	return slices.DeleteFunc(envconfig.Missing(environ, s.Settings), func(v envconfig.Variable) bool {
		return slices.ContainsFunc(s.Fakes, func(fake Fake) bool {
			//resgen:with credential.go Credential
			if slices.Contains(strings.Fields(fake.Credential), v.Name) && environ[fake.Variable] == "" {
				return true
			}
			return fake.Variable == v.Name
		})
	})
}

// ask repeats the question until the answer is valid, and doesn't conflict with the timeouts and limits that are already set.
func (s *session) ask(answers *bufio.Scanner, v envconfig.Variable, environ map[string]string) (string, error) {
	for {
		s.printf("Give %s: ", v.Describe())
		if !answers.Scan() {
			return "", errors.Join(errCancelled, answers.Err())
		}
		value, err := v.Type.Parse(answers.Text())
		if err != nil {
			s.printf("  %s %v\n", v.Name, err)
			continue
		}
		conflicts := s.conflicts(environ, v.Name, value.Text)
		if len(conflicts) == 0 {
			return value.Text, nil
		}
		s.printf("  %s\n  To change another setting instead, press Ctrl-C and set it in %s.\n", strings.Join(conflicts, "\n  "), localFile)
	}
}

// conflicts lists the validation rules that giving the variable this value would break.
func (s *session) conflicts(environ map[string]string, name, value string) (conflicts []string) {
	trial := maps.Clone(environ)
	trial[name] = value
	_, err := envconfig.Load(trial, s.Settings, nil)
	if refusal, ok := errors.AsType[*envconfig.Error](err); ok {
		for _, problem := range refusal.Problems {
			if problem.Rule != "" && slices.Contains(problem.Variables, name) {
				conflicts = append(conflicts, problem.Text)
			}
		}
	}
	return conflicts
}
