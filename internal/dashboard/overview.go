package dashboard

import (
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracestore"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/view"
)

// Overview is the first page.
type Overview struct {
	view.Overview
	// Limited is true if the user can't list contexts in every namespace.
	Limited bool `json:"limited,omitempty"`
	// LaggingSites counts the edge sites that are behind or offline.
	LaggingSites int               `json:"laggingSites"`
	Traces       []tracing.Summary `json:"traces"`
}

func (r reader) overview(ctx context.Context, query url.Values) (Overview, error) {
	fleet, err := r.fleet(ctx)
	if err != nil {
		return Overview{}, err
	}
	everywhere, err := r.may(ctx, right{resource: contexts})
	if err != nil {
		return Overview{}, err
	}
	page, _ := strconv.Atoi(query.Get("page")) // Anything else is the first.
	picture := Overview{Limited: !everywhere, Overview: view.OfFleet(fleet, view.Filter{Text: query.Get("q"), Health: view.Health(query.Get("health")), Page: page})}
	var edge v1alpha1.EdgeSiteList
	if _, err := r.listIfAllowed(ctx, right{resource: sites}, &edge); err != nil {
		return picture, err
	}
	states := view.OfSites(edge.Items, "", "").States
	picture.LaggingSites = states[v1alpha1.SiteBehind] + states[v1alpha1.SiteOffline]
	picture.Traces, err = r.recent(ctx, namespacesOf(fleet.Contexts), tracestore.Query{Limit: 6})
	return picture, err
}

// Found is the contexts and traces that some text names.
type Found struct {
	Contexts []view.Row        `json:"contexts"`
	Matching int               `json:"matching"`
	Traces   []tracing.Summary `json:"traces"`
}

func (r reader) search(ctx context.Context, query url.Values) (Found, error) {
	fleet, err := r.fleet(ctx)
	if err != nil {
		return Found{}, err
	}
	overview := view.OfFleet(fleet, view.Filter{Text: query.Get("q")})
	found := Found{Contexts: overview.Rows[:min(len(overview.Rows), 10)], Matching: overview.Matching}
	found.Traces, err = r.recent(ctx, namespacesOf(fleet.Contexts), tracestore.Query{Text: traceID(query.Get("q")), Limit: 25})
	return found, err
}

func (r reader) fleet(ctx context.Context) (view.Fleet, error) {
	visible, err := r.visibleContexts(ctx)
	if err != nil {
		return view.Fleet{}, err
	}
	allowed, err := r.within(ctx, namespacesOf(visible), releases)
	if err != nil {
		return view.Fleet{}, err
	}
	var all v1alpha1.GrayReleaseList
	if err := r.list(ctx, &all); err != nil {
		return view.Fleet{}, err
	}
	var maps v1alpha1.UnitMapList
	_, err = r.listIfAllowed(ctx, right{resource: unitMaps}, &maps)
	slices.SortFunc(maps.Items, byName)
	return view.Fleet{
		Contexts: visible, UnitMaps: maps.Items, Aliases: r.Aliases,
		Releases: slices.DeleteFunc(all.Items, func(release v1alpha1.GrayRelease) bool { return !allowed(release.Namespace) }),
	}, err
}
