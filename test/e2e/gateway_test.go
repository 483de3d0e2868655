package e2e

import (
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

type tests []func(*testing.T)

// These run again with the provider GatewayAPI, on a port that takes an HTTPRoute or a GRPCRoute.
var (
	onHTTPRoute = tests{
		TestADrainMovesEveryServiceTogetherBehindTheFence,
		TestGoodVersionTakesItsStepsAndKeepsItsPods,
		TestAddingUSCToALiveServiceAndRemovingItFailsNoCall,
	}
	onGRPCRoute = tests{
		TestLoadFollowsCapacityThroughOverridesAndEditedScores,
		TestUUIDsInACookieFindTheirUnitInAnyCase,
		TestBadVersionIsRolledBackAndNeverShips,
		TestHandOverWithLessSurgeThanUnitsLosesNoCall,
	}

	// GATEWAY=all adds these.
	moreOnHTTPRoute = tests{
		TestEveryKindOfKeyHasOneHome,
		TestCallsWithoutAKeyFollowWeightsAndDrains,
		TestEqualPodsNeedNoSubsetAndRoutesAtRestAreNotWritten,
		TestStepCanBeLimitedToAUnit,
		TestUsersStayOnTheCandidateAsItsWeightGrows,
		TestRestartUndoAndHotfixTakeNoSteps,
		TestJoiningAndLeavingAreOrdinaryRollouts,
		TestAbortMovesTrafficWhileStablePodsFlap,
		TestCandidateThatCannotServeGetsNoTraffic,
		TestStableVersionWithoutAReadyPodCanBeFixed,
		TestHiddenRoutesSuspendARelease,
		TestCandidateOnWeakerNodesGetsMorePods,
		TestAnotherWorkloadBehindTheServiceKeepsItsTraffic,
	}
	moreOnGRPCRoute = tests{
		TestASubsetLeavesTheRoutesBeforeItsLastPodsGo,
		TestAScaleOutIsOneTraceFromPodsToRoutes,
		TestAnEvacuatedUnitGetsNoPodsAndItsUsersReturnOnlyToSome,
		TestFailoverFollowsNodesAndNotOneService,
		TestHandOverSurvivesScalingAndAThirdTemplate,
		TestPromotionNeedsNoRoomBeyondMaxSurge,
		TestSideBySideWorkloadsOnlyHaveTheirTrafficMoved,
		TestNewerTemplateStartsOverAfterTheOldCandidateHasLeft,
		TestVersionOutsideTheConstraintsIsRefusedAndTheOldOneStillHeals,
		TestReleaseWaitsWithoutEvidenceAndCanFixABrokenStable,
		TestDeletedReleaseDrainsWithAnyCascade,
		TestBothSidesFollowTheAutoscaler,
		TestHeldDeploymentComesBackFromZeroAsItsStableVersion,
		TestHalfARollingUpdateKeepsItsTrafficUntilPromotion,
		TestLateFaultIsRolledBackAndAnnounced,
		TestCLIRouteAgreesWithCallsThroughAReleaseAndADrain,
	}
	serialOnGRPCRoute = tests{TestAFenceOutlastsAKilledController, TestReleaseResumesWhereverTheControllerIsKilled}
)

func TestOnHTTPRoute(t *testing.T) {
	t.Parallel()
	runAgain(t, onHTTPRoute, moreOnHTTPRoute)
}

func TestOnGRPCRoute(t *testing.T) {
	t.Parallel()
	runAgain(t, onGRPCRoute, moreOnGRPCRoute)
}

func TestOnGRPCRouteAlone(t *testing.T) { runAgain(t, nil, serialOnGRPCRoute) }

func runAgain(t *testing.T, always, more tests) {
	if os.Getenv("GATEWAY") == "all" {
		always = append(always, more...)
	}
	for _, test := range always {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, test)
	}
}

// routedAsNamed gives a test the provider and the protocol that the test around it stands for.
func routedAsNamed(e *harness.Env) *harness.Env {
	if strings.HasPrefix(e.T.Name(), "TestOnHTTPRoute") {
		e.Provider, e.AppProtocol = v1alpha1.ProviderGatewayAPI, "http2"
	} else if strings.HasPrefix(e.T.Name(), "TestOnGRPCRoute") {
		e.Provider = v1alpha1.ProviderGatewayAPI
	}
	return e
}

// ofRoutes returns a JSONPath of the object that holds the plan of the context pay.
func ofRoutes(e *harness.Env, path string) string {
	e.T.Helper()
	kind := "virtualservice"
	if e.Provider == v1alpha1.ProviderGatewayAPI {
		kind = map[string]string{"": "grpcroute", "http2": "httproute"}[e.AppProtocol]
	}
	return e.Kubectl("get", kind, "pay-usc", "-o", "jsonpath={"+path+"}")
}
