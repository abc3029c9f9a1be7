from test_depends_on import DependsOnTest


def name(artifact, version=None):
    text = f"<groupId>com.example</groupId><artifactId>{artifact}</artifactId>"
    return text + (f"<version>{version}</version>" if version else "")


def pom(*parts):
    return f'<project xmlns="http://maven.apache.org/POM/4.0.0">{"".join(parts)}</project>'


def needs(version=None, artifact="pay", extra=""):
    return f"<dependencies><dependency>{name(artifact, version)}{extra}</dependency></dependencies>"


def manages(*arguments):
    return f"<dependencyManagement>{needs(*arguments)}</dependencyManagement>"


def sets(version):
    return f"<properties><pay.version>{version}</pay.version></properties>"


PARENT = f"<parent>{name('parent', '7')}</parent>"


class Maven(DependsOnTest):
    def test_order(self):
        self.in_order(
            lambda version: {"pom.xml": pom(needs(version))},
            "1-a1 1-beta-2 1-M1 1-RC1 1-SNAPSHOT 1.0 1-sp1 1-jre 1-1 1.0.1 1.9 1.10",
        )
        self.below({"pom.xml": pom(needs("1.0.0.Final"))}, no="1")

    def test_names_ranges_and_comments(self):
        files = {"pom.xml": pom(needs("[1.2,2)"), f"<!-- {needs('0.1')} -->")}
        for package in "pay", "com.example/pay":
            self.below(files, package, no="1.2", unknown="1.5", yes="2")
        self.below(files, "org.example/pay", no="2")

    def test_properties(self):
        used = needs("${pay.version}")
        self.below({"pom.xml": pom(sets("1.2"), used)}, yes="1.3", no="1.2")
        self.below({"pom.xml": pom(PARENT, needs("${project.version}"))}, yes="8", no="7")
        profile = f"<profiles><profile>{sets('3')}</profile></profiles>"
        for rest in "", sets("${pay.version}${pay.version}"), sets("1") + profile:
            self.below({"pom.xml": pom(rest, used)}, unknown="2")

    def test_a_module_overrides_its_parent(self):
        modules = "<modules><module>api</module></modules>"
        parent = {
            "pom.xml": pom(name("parent", "7"), modules, sets("1"), manages("${pay.version}"))
        }
        self.below({**parent, "api/pom.xml": pom(PARENT, needs())}, yes="2", no="1")
        self.below({**parent, "api/pom.xml": pom(PARENT, sets("3"), needs())}, yes="4", no="3")
        self.below({**parent, "api/pom.xml": pom(PARENT)}, unknown="2", no="1")
        self.below({**parent, "api/pom.xml": pom(PARENT)}, "parent", no="8")

    def test_plugins_rule_out_no(self):
        plugin = f"<plugin>{name('lint', '3')}{needs('1')}</plugin>"
        files = {"pom.xml": pom(f"<build><plugins>{plugin}</plugins></build>")}
        self.below(files, unknown="2", no="1")
        self.below(files, "com.example:Lint", unknown="4", no="3")

    def test_what_the_repository_does_not_hold(self):
        files = {"pom.xml": pom(PARENT, needs())}
        self.below(files, unknown="2")
        self.below(files, "parent", yes="8", no="7")

    def test_an_imported_bill_of_materials(self):
        files = {"pom.xml": pom(manages("7", "bom", "<scope>import</scope>"), needs())}
        self.below(files, unknown="2")
        self.below({**files, "bom/pom.xml": pom(name("bom", "7"), manages("1"))}, yes="2", no="1")
