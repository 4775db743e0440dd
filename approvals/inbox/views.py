from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def count(request: HttpRequest) -> HttpResponse:
    return render(request, "inbox/count.html")
