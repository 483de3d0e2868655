package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A shell hangs for as long as a completion takes.
const completionTimeout = 3 * time.Second

// completeNames completes a NAME of the first kind, or KIND/NAME of any.
func (a *app) completeNames(kinds ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		kind, prefix := kinds[0], ""
		if word, _, hasKind := strings.Cut(typed, "/"); hasKind {
			named, known := kindNamed(word, kinds)
			if !known {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			kind, prefix = named, word+"/"
		}
		if a.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		list := metadataOf(kind)
		_ = a.client.List(ctx, list, client.InNamespace(a.namespace)) // There is nowhere to say why.
		var names []string
		for _, item := range list.Items {
			names = append(names, prefix+item.Name)
		}
		if names = startingWith(typed, names); len(names) > 0 || prefix != "" || len(kinds) == 1 {
			return names, cobra.ShellCompDirectiveNoFileComp
		}
		for _, kind := range kinds {
			names = append(names, lower(kind)+"/")
		}
		return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// completeTarget completes a verb's one target.
func (a *app) completeTarget(kinds ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.completeNames(kinds...)(command, args, typed)
		}
		if kind, known := kindNamed(args[0], kinds); known && len(args) == 1 {
			return a.completeNames(kind)(command, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeKubeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.flags.ToRawKubeConfigLoader().RawConfig() // A broken one has no contexts.
	return startingWith(typed, slices.Sorted(maps.Keys(config.Contexts))), cobra.ShellCompDirectiveNoFileComp
}

func startingWith(typed string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
}
