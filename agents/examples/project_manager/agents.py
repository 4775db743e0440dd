"""Who does what. Nothing here mentions approval: that belongs to the tool, wherever it is called from."""

from agents import Agent, PlanExecute, Supervisor, ask_human, model_is_configured, register

from .demo import ProjectManagerDemo
from .tools import (
    allocate_budget,
    analyze_requirements,
    assign_team,
    create_design,
    search_info,
)

research_agent = Agent(
    "research_agent",
    description="Answers questions about budgets, technology and teams from the company's notes.",
    instructions="Answer only from what search_info finds, and name the notes you used. If it finds nothing, say so.",
    tools=[search_info],
)

project_execution_agent = PlanExecute(
    "project_execution_agent",
    description="Sets projects up: analyses requirements, creates designs, allocates budgets and assigns teams.",
    instructions=(
        "You set up projects. Base a design on the analysed requirements, if there are any. "
        "A project can go ahead without a budget. If one is not granted, say so. "
        "Never guess an amount, a department or a date: ask for it with ask_human."
    ),
    tools=[analyze_requirements, create_design, allocate_budget, assign_team, ask_human],
)

project_manager = Supervisor(
    "project_manager",
    description="Researches and sets up projects. A person approves each budget.",
    instructions=(
        "You manage a company's projects. Send questions to research_agent. "
        "Send all the work on one project to project_execution_agent in a single transfer."
    ),
    agents=[research_agent, project_execution_agent],
    # Transfers that the model makes in one reply run at the same time.
    parallel=True,
    # None stands for the model set in .env. Members use their supervisor's.
    model=None if model_is_configured() else ProjectManagerDemo(),
    samples=[
        'Set up a project "Customer Portal" for engineering: analyse the requirements, create a design, '
        "allocate $150,000 from engineering, and assign Alice, Bob and Charlie from 2025-02-01.",
        'Assign Dana and Eli to "Spring Campaign" starting March 3, 2025, then allocate 40k from marketing.',
        'How much contingency should a budget include? Then analyse the requirements of "Field App", a mobile app '
        "with login, payments and offline sync, and allocate 90000 dollars from operations.",
        'Allocate $25,000 to "Help Centre".',
        "How large should a project team be?",
        'How much contingency should a budget include? Meanwhile, allocate $60,000 from operations to "Depot Move", '
        "and assign Dana and Eli from 2025-04-01.",
    ],
)

register(project_manager)
