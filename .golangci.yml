version: "2"

run:
  relative-path-mode: cfg
  allow-parallel-runners: true
  build-tags: [node, external]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/usc-scheduler/usc]

linters:
  default: none
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - forbidigo
    - gocognit
    - govet
    - ineffassign
    - intrange
    - nolintlint
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars

  settings:
    staticcheck:
      checks: [all, -QF*, -ST1000, -ST1003, -ST1020, -ST1021, -ST1022] # Faults, not matters of taste.
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      forbid:
        - pattern: ^any$
          msg: use a concrete type
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)|metav1\.Now)$
          msg: pure packages have no wall clock; take the time as an argument
        - pattern: ^t\.Skip(f|Now)?$
          msg: every test runs everywhere

    # Imports point one way: cmd → controllers and scheduler-plugin → adapters → pure packages → api.
    depguard:
      rules:
        api:
          files: ["${config-path}/api/**", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/]
        pure:
          files:
            - "${config-path}/internal/{serverless,resolve,mismatch,view,explain,preview,keyspace,timer,podstate,constraint,capacity,units,numa,packing,plan,pacer,rollout,verdict,nodeindex,podspec,revision,scalein,edge/rules,tracestore,spans,trim}/**"
          deny:
            - {pkg: k8s.io/client-go, desc: pure packages have no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: pure packages have no client}
            - {pkg: net/http, desc: pure packages have no client}
            - {pkg: istio.io, desc: only the mesh adapter knows Istio}
            - {pkg: github.com/usc-scheduler/usc/internal/lookup, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/mesh, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/gate, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/guard, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/notify, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/status, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/scrape, desc: pure packages don't import adapters}
            - {pkg: go.opentelemetry.io, desc: pure packages name a trace and export nothing}
            - {pkg: github.com/usc-scheduler/usc/internal/edge/cache, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/edge/feed, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/edge/link, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/edge/site, desc: pure packages don't import adapters}
            - {pkg: github.com/usc-scheduler/usc/internal/dashboard, desc: pure packages don't import adapters}
        below-cmd:
          files: ["${config-path}/{internal,controllers,scheduler-plugin}/**"]
          deny:
            - {pkg: github.com/usc-scheduler/usc/controllers, desc: only cmd imports a controller}
            - {pkg: github.com/usc-scheduler/usc/cmd, desc: nothing imports cmd}
            - {pkg: k8s.io/kubernetes, desc: its replace directives would break go install}
        below-scheduler:
          files: ["${config-path}/{internal,controllers}/**"]
          deny:
            - {pkg: github.com/usc-scheduler/usc/scheduler-plugin, desc: only cmd imports the plugin}
        product:
          files: ["!${config-path}/test/**"]
          deny:
            - {pkg: github.com/usc-scheduler/usc/test, desc: the product doesn't import its tests}

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: wall clock
        path-except: ^internal/(serverless|resolve|mismatch|view|explain|preview|keyspace|timer|podstate|constraint|capacity|units|numa|packing|plan|pacer|rollout|verdict|nodeindex|podspec|revision|scalein|edge/rules|tracestore|spans|trim)/
      # Type parameters and the arguments of printf-like functions have no other constraint.
      - linters: [forbidigo]
        text: concrete type
        source: '\.\.\.any\b|[\[ ][A-Z]\w* any[,\]]'
      # Grafana's sidecar and its released versions take the first dashboard schema.
      - linters: [staticcheck]
        text: Prefer using dashboardv2
        path: ^test/grafana/
      # A package's external tests import it.
      - linters: [depguard]
        text: only cmd imports a controller
        path: ^controllers/.*_test\.go$
