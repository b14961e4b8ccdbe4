"""Who may use the monitor. Any web page that an operator opens can send requests to it, even on loopback."""

import ipaddress
import os
import re
import secrets
import socket

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rt_sonar.errors import UsageError

TOKEN_VARIABLE = "RT_SONAR_TOKEN"
TOKEN = re.compile(r"[A-Za-z0-9_-]{16,200}")
HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::\d{1,5})?")
REMEMBER_S = 30 * 86_400
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def token_for(address: str) -> str | None:
    """The operator's own, if set. Otherwise loopback needs none, and any other address gets a new one."""
    if (token := os.environ.get(TOKEN_VARIABLE)) is None:
        return None if ipaddress.ip_address(address).is_loopback else secrets.token_urlsafe(18)
    if not TOKEN.fullmatch(token):
        raise UsageError(f"{TOKEN_VARIABLE} must be 16 to 200 letters, digits, - or _: change it or unset it")
    return token


class Guard:
    """Middleware. `host` is the name that the monitor was told to serve under."""

    def __init__(self, app: ASGIApp, host: str, port: int, token: str | None) -> None:
        self._app, self._token = app, token
        self._cookie = f"rt-sonar-{port}"  # browsers share cookies between ports
        self._names = {"localhost", host.lower()}
        if token:
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine.partition('.')[0]}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = self._turn_back(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (answer or self._app)(scope, receive, send_with_headers)

    def _turn_back(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "").lower()
        if not self._is_ours(host):
            return PlainTextResponse(
                "The monitor does not go by this name: use its address, or --host.\n", 403
            )
        if request.headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return PlainTextResponse("The monitor takes no requests from other sites.\n", 403)
        if not self._token:
            return None
        if self._is_token(request.query_params.get("token", "")):
            welcome = RedirectResponse("/", 303)  # takes the token out of the address bar
            welcome.set_cookie(self._cookie, self._token, REMEMBER_S, httponly=True, samesite="lax")
            return welcome
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie, "")):
            return None
        advice = "The monitor needs its token: open the whole address that it printed.\n"
        return PlainTextResponse(advice, 401, {"www-authenticate": "Bearer"})

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but cannot pose as a bare address."""
        if not (found := HOST.fullmatch(host)):
            return False
        name = found["six"] or found["name"]
        try:
            return ipaddress.ip_address(name).is_loopback or bool(self._token)
        except ValueError:
            return name in self._names

    def _is_token(self, given: str) -> bool:
        return bool(TOKEN.fullmatch(given)) and secrets.compare_digest(given, self._token or "")
