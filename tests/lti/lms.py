"""An LMS on loopback, whose LTI messages and checks are those of the package lti1p3platform.

The package leaves storage and pages to its user, and has no dynamic registration or Platform
Storage. Those parts are written here, from Moodle's and Canvas's descriptions of them.
"""

import functools
import json
import threading
import uuid
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.membership import Context
from lti1p3platform.message_launch import LTIAdvantageMessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import AssignmentsGradesService, NamesRoleProvisioningService
from pylti1p3.dynamic_registration import generate_key_pair

ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership#"
PAGE = 2
"""Members on a page of the roster."""
_keys = functools.cache(lambda: generate_key_pair(2048))
_STORAGE = """<script>const kept = {};
onmessage = ({data, source, origin}) => {
  if (data.subject === "lti.put_data") kept[origin + data.key] = data.value;
  const reply = {...data, subject: data.subject + ".response", value: kept[origin + data.key]};
  source.postMessage(reply, origin);
}</script>"""


class _Config(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, registration):
        self._registration = registration

    def get_registration_by_params(self):
        return self._registration


class _Request(Request):
    def build_metadata(self, request):
        return request


class _Login(OIDCLoginAbstract):
    def set_lti_message_hint(self, hint):
        self._lti_message_hint = hint

    def get_redirect(self, url):
        return url


class _Launch(LTIAdvantageMessageLaunchAbstract):
    def render_launch_form(self, launch_data):
        return launch_data


class _Roster(NamesRoleProvisioningService):
    def get_context_by_id(self):
        return Context(id=self.course.id, label="", title=self.course.title)

    def is_resource_link_valid(self, context_id, resource_link_id):
        return context_id == resource_link_id

    def get_member_data_page(self, page=0, **_):
        members = [*self.course.members.values()][int(page) * PAGE :]
        self.has_next = len(members) > PAGE
        return {"content": members[:PAGE], "has_next": self.has_next}


class _Gradebook(AssignmentsGradesService):
    find_lineitem = update_lineitem = delete_lineitem = None

    def find_lineitems(self):
        return {"content": self.course.columns, "has_next": False}

    def create_lineitem(self, column):
        self.course.columns.append(column | {"id": f"{self.url}/{len(self.course.columns)}"})
        return self.course.columns[-1]

    def update_score(self, column, score):
        if score["userId"] in self.course.refused:
            return UpdateScoreStatus.NOTAPPLIED
        label = self.course.columns[int(column)]["label"]
        for own, earlier in self.course.scores:
            is_same = (own, earlier["userId"]) == (label, score["userId"])
            if is_same and earlier["timestamp"] > score["timestamp"]:
                self.course.late += 1
                return UpdateScoreStatus.OLD_TIMESTAMP
        self.course.scores.append((label, score))
        self.course.on_score()
        return UpdateScoreStatus.SUCCESS

    def get_results(self, column):
        held = self.course.grades(self.course.columns[int(column)]["label"])
        rows = [
            {"userId": who, "resultScore": at, "resultMaximum": 100} for who, at in held.items()
        ]
        return {"content": rows, "has_next": False}


class Course:
    def __init__(self):
        self.id, self.title = uuid.uuid4().hex[:8], "Year 8 <b>maths</b>"
        self.members, self.columns, self.scores, self.refused = {}, [], [], set()
        self.is_down, self.late, self.on_score = False, 0, lambda: None

    def enrol(self, role, name, **more):
        sub = uuid.uuid4().hex[:8]
        self.members[sub] = {"user_id": sub, "roles": [ROLE + role], "name": name, **more}
        return sub

    def grades(self, label):
        latest = {s["userId"]: s.get("scoreGiven") for own, s in self.scores if own == label}
        return {who: mark for who, mark in latest.items() if mark is not None}


class Lms:
    """Its site is `localhost`, and the tool's is 127.0.0.1."""

    def __init__(self, product="moodle"):
        self.product, self.courses, self.client_id = product, {}, uuid.uuid4().hex
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.port = self._server.server_port
        self.url = f"http://localhost:{self.port}"
        private, public = _keys()
        self.registration = Registration().set_iss(self.url).set_client_id(self.client_id)
        self.registration.set_deployment_id("1")
        self.registration.set_platform_private_key(private).set_platform_public_key(public)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def config(self):
        return _Config(registration=self.registration)

    @property
    def setup(self):
        """What its administrator would copy into `POST /v1/lti/platforms`."""
        urls = {f"{name}_url": f"{self.url}/{name}" for name in ("auth", "token", "keys")}
        return {"issuer": self.url, "client_id": self.client_id, "product": self.product, **urls}

    def add_tool(self, login_url, launch_url, keys_url):
        self.registration.set_oidc_login_url(login_url).set_launch_url(launch_url)
        self.registration.set_tool_key_set_url(keys_url)

    def course(self):
        made = Course()
        return self.courses.setdefault(made.id, made)

    def login_url(self, course, sub):
        login = _Login(None, self.config)
        login.set_lti_message_hint(course.id)
        return login.initiate_login(sub)

    def launch(self, query, **claims):
        """The form with which it answers the tool's authentication request."""
        assert query["redirect_uri"] == self.registration.get_launch_url()
        course = self.courses[query["lti_message_hint"]]
        member, base = course.members[query["login_hint"]], f"{self.url}/courses/{course.id}"
        launch = _Launch(_Request({"get_data": query}), self.config)
        launch.set_user_data(
            member["user_id"], member["roles"], member["name"], member.get("email")
        )
        launch.set_resource_link_claim("link")
        launch.set_launch_context_claim(course.id, context_title=course.title)
        launch.set_nrps(f"{base}/members").set_ags(f"{base}/columns")
        for message in member.get("message", []):
            launch.set_extra_claims(message)
        launch.set_extra_claims(claims)
        return launch.lti_launch()

    def _course_page(self, query):
        login = self.login_url(self.courses[query["course"]], query["user"])
        storage = ""
        if "storage" in query:
            login += "&lti_storage_target=forwarding"
            storage = f'<iframe name="forwarding" src="{self.url}/storage" hidden></iframe>'
        self.offers_storage = bool(storage)
        show = f"onload = () => document.getElementById('tool').src = {json.dumps(login)}"
        frame = '<iframe id="tool" name="tool" width="1300" height="740"></iframe>'
        return f"{storage}{frame}<script>{show}</script>"

    def _launch_page(self, query):
        form = self.launch(query)
        action = form.pop("launch_url")
        form |= {"lti_storage_target": "forwarding"} if self.offers_storage else {}
        fields = [f'<input name="{name}" value="{escape(value)}">' for name, value in form.items()]
        submit = "<script>document.forms[0].submit()</script>"
        return f'<form method="post" action="{action}">{"".join(fields)}</form>{submit}'

    def _service(self, request, course, kind, column=None, part=None):
        url = f"{self.url}/courses/{course}/{kind}"
        service = (_Roster if kind == "members" else _Gradebook)(request, self.config, url)
        service.course, service.url = self.courses[course], url
        if service.course.is_down:
            return 503, {}, {}
        if kind == "members":
            reply, query = service.handle_get_members(), request.get_data
            following = urlencode(query | {"page": int(query.get("page", 0)) + 1})
            link = {"Link": f'<{url}?{following}>; rel="next"'} if service.has_next else {}
            return reply.code, reply.result, link
        if column is None:
            is_post = request.method == "POST"
            reply = service.handle_create_lineitem() if is_post else service.handle_get_lineitems()
        else:
            handle = service.handle_update_score if part == "scores" else service.handle_get_results
            reply = handle(column)
        result = reply.result or {}
        return reply.code, result.get("content", result), {}

    def _answer(self, method, path, query, headers, body):
        match path.strip("/").split("/"):
            case ["course"]:
                return 200, self._course_page(query), {}
            case ["app"]:
                return 200, f'<iframe id="tool" src="{escape(query["src"])}"></iframe>', {}
            case ["storage"]:
                return 200, _STORAGE, {}
            case ["auth"]:
                return 200, self._launch_page(query), {}
            case ["keys"]:
                return 200, self.config.get_jwks(), {}
            case ["token"]:
                form = dict(parse_qsl(body.decode()))
                said = jwt.decode(form["client_assertion"], options={"verify_signature": False})
                assert (said["sub"], said["aud"]) == (self.client_id, f"{self.url}/token")
                return 200, self.config.get_access_token(form), {}
            case ["configuration"] if headers["Authorization"] == "Bearer once":
                return 200, self._configuration(), {}
            case ["register"] if headers["Authorization"] == "Bearer once":
                self.tool = tool = json.loads(body)
                self.add_tool(tool["initiate_login_uri"], *tool["redirect_uris"], tool["jwks_uri"])
                return 200, tool | {"client_id": self.client_id}, {}
            case ["courses", *parts]:
                sent = {"method": method, "get_data": query, "headers": headers}
                return self._service(_Request(sent | {"json": json.loads(body or "0")}), *parts)
        return 404, {}, {}

    def _configuration(self):
        about = {"product_family_code": self.product}
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/auth",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "registration_endpoint": f"{self.url}/register",
            "https://purl.imsglobal.org/spec/lti-platform-configuration": about,
        }

    def _handler(self):
        lms = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url, body = (
                    urlsplit(self.path),
                    self.rfile.read(int(self.headers["content-length"] or 0)),
                )
                query = dict(parse_qsl(url.query))
                status, reply, headers = lms._answer(
                    self.command, url.path, query, self.headers, body
                )
                is_page = isinstance(reply, str)
                self.send_response(status)
                self.send_header("Content-Type", "text/html" if is_page else "application/json")
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((reply if is_page else json.dumps(reply)).encode())

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        return Handler
