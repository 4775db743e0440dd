"""chat_usd and chat_usd_ui on the demo model."""

import ast
import re

import pytest
from pxr import UsdShade

from agents.examples import reset
from agents.examples.chat_usd import chat_usd, chat_usd_ui
from agents.llm.scripted import call


def transfers(run):
    return [(each.address.path[-1], each.data["task"]) for each in run.journal if each.type == "agent.started"][1:]


def material(prim):
    return UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].GetPath()


def test_the_sphere_moves_up_only_once_its_diff_is_approved(say, scene, reviewer):
    before, run = scene.text, say("Move the sphere up")
    assert transfers(run) == [
        ("ChatUSD_SceneInfo", 'What are the prim path and position of "sphere"?'),
        ("ChatUSD_USDCodeInteractive", "Set the position of /World/Sphere to (0, 1, 0)."),
    ]
    assert re.findall(r"^([-+]) +(.*)", run.request.preview, re.MULTILINE) == [
        ("-", "double3 xformOp:translate = (0, 0, 0)"),
        ("+", "double3 xformOp:translate = (0, 1, 0)"),
    ]
    assert scene.text == before
    reviewer.approve(run.request)
    assert run.advance().answer == "`/World/Sphere` now has position (0, 1, 0)."
    assert scene.text == before.replace("translate = (0, 0, 0)", "translate = (0, 1, 0)")
    reset()
    assert scene.text == before


@pytest.mark.parametrize(("thing", "path"), [("sphere", "/World/Sphere"), ("cube", "/World/Cube")])
def test_a_follow_up_knows_what_it_is(say, scene, approve_all, thing, path):
    first = approve_all(say(f"Move the {thing} up"))
    approve_all(say("now make it red", follows=first.pk))
    assert material(scene.prim(path)) == "/World/Looks/Red"


def test_a_denial_leaves_the_file_alone_and_ends_the_work(say, scene, reviewer):
    before, run = scene.text, say("Move the sphere up and make it red")
    reviewer.deny(run.request, "The shot is locked")
    assert "reviewer denied it: The shot is locked." in run.advance().answer
    assert 'left out "make it red"' in run.answer
    assert scene.text == before


@pytest.mark.parametrize(
    ("reason", "position"), [("Too far, at most 0.5", (0, 0.5, 0)), ("Move it left by 2 instead", (-2, 0, 0))]
)
def test_a_reason_that_offers_something_else_leads_to_a_new_request(
    say, scene, reviewer, approve_all, reason, position
):
    run = say("Move the sphere up by 3")
    reviewer.deny(run.request, reason)
    approve_all(run.advance())
    assert scene.position("/World/Sphere") == position


def test_an_edit_is_what_gets_saved_and_reported(say, scene, reviewer):
    run = say("Move the sphere up")
    reviewer.edit(run.request, position=[0, 7, 0])
    assert run.advance().answer == "`/World/Sphere` now has position (0, 7, 0). reviewer changed the request first."
    assert scene.position("/World/Sphere") == (0, 7, 0)


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("What is in the scene?", "`/World/Sun`: DistantLight"),
        ("Where is the cube?", "Position: (2, 0, 0)"),
        ("How big is the ball?", "Bounds: (-0.5, -0.5, -0.5) to (0.5, 0.5, 0.5)"),
        ("What material does the cube have?", "Material: `/World/Looks/Blue`"),
        ("List the materials", "`/World/Looks/Red`: Material"),
        ("Which layers does the stage have?", "Layers: scene.usda"),
        ("Find something to sit on", "furniture/chair.usda"),
        ("Which assets are there?", "plants/pine_tree.usda"),
        ("Add a spaceship", 'None of the 4 assets matches "spaceship"'),
        ("Move the teapot up", 'no prim whose name or type contains "teapot"'),
        ("Make it red", 'cannot tell which prim "it" is'),
        ("Make the cube green", "no material is green"),
        ("Move the sphere to the origin", "already like that"),
        ("Move the sphere up. Animate the camera.", 'cannot handle this task. It does not understand "Animate'),
        ("Remove the sphere and the cube", "cannot handle this task"),
        ("Build a window with a slider that moves the sphere", "Give this task to chat_usd_ui"),
    ],
)
def test_what_changes_nothing_is_answered_without_asking_anyone(say, task, said):
    run = say(task)
    assert said in run.answer
    assert run.requests == []


def test_an_asset_is_found_and_referenced(say, scene, approve_all):
    approve_all(say("Find a chair and add it next to the cube"))
    assert "@./assets/furniture/chair.usda@" in scene.text
    assert scene.prim("/World/Chair/Seat")
    assert scene.position("/World/Chair") == (3.5, -0.5, 0)


def test_prims_are_created_coloured_scaled_and_removed(say, scene, approve_all):
    approve_all(say("Create a green sphere at (0, 0, 3), then make it twice as big and remove the cube"))
    sphere = scene.prim("/World/Sphere_2")
    assert sphere.GetAttribute("xformOp:scale").Get() == (2, 2, 2)
    assert list(sphere.GetAttribute("primvars:displayColor").Get()) == [(0, 1, 0)]
    assert scene.position("/World/Sphere_2") == (0, 0, 3)
    assert "Cube" not in scene.text


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("move the cube 50 cm left", {"position": [1.5, 0, 0]}),
        ("Put the sphere on top of the cube", {"position": [2, 1, 0]}),
        ("rotate the cube by 45 degrees", {"rotation": [0, 45, 0]}),
        ("make the sphere 3 times bigger", {"scale": [3, 3, 3]}),
        ("Please hide the floor.", {"prim_path": "/World/Floor", "value": "invisible"}),
        ("put a lamp on the cube", {"asset": "lights/floor_lamp.usda", "position": [2, 0.5, 0]}),
    ],
)
def test_amounts_and_places_are_read_from_the_task_and_the_scene(say, task, arguments):
    assert arguments.items() <= say(task).request.values.items()


def test_up_and_a_metre_follow_the_stage(say, own_stage, scene, approve_all):
    own_stage('def Sphere "Ball" {}', 'upAxis = "Z"\nmetersPerUnit = 0.01')
    approve_all(say("Move the sphere up"))
    assert scene.position("/Ball") == (0, 0, 100)


def test_it_asks_which_prim_is_meant(say, own_stage):
    own_stage('def Sphere "Sun" {}\ndef Sphere "Moon" {}')
    assert "Which one do you mean?" in say("Remove the sphere").answer
    assert say("Remove the moon").request.values == {"prim_path": "/Moon"}


def test_ui_code_is_returned_with_the_real_paths(start_sample):
    run = start_sample("chat_usd_ui")
    source = re.search(r"```python\n(.*)```", run.answer, re.DOTALL)[1]
    assert {"/World/Sphere", "/World/Cube"} <= {getattr(node, "value", 0) for node in ast.walk(ast.parse(source))}
    assert "not run" in run.answer
    assert run.outcomes[-1] == "executed"


@pytest.mark.parametrize("task", chat_usd.samples)
def test_the_ui_variant_does_every_sample_too(start, task):
    run = start(chat_usd_ui, task=task)
    assert run.pending or "/World/Sphere" in run.answer


def test_no_model_reaches_the_code_expert_before_the_scene_is_read(start, monkeypatch):
    monkeypatch.setattr(chat_usd, "model", chat_usd.model)
    run = start(chat_usd, call("transfer_to_agent", agent_name="ChatUSD_USDCodeInteractive", task="Go."), "Sorry.")
    assert "needs an answer from ChatUSD_SceneInfo first" in run.results[0]
    assert "Up axis: Y" in run.last_prompt("chat_usd")
    assert "OmniUI_Code" not in run.last_prompt("chat_usd")
